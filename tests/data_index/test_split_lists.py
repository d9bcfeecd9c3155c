from pathlib import Path

import pytest
from helpers import write_labeled_images
from mmengine.registry import init_default_scope
from mmseg.registry import DATASETS

from mmseg_polyp.data_index.split_lists import select_listed_frames
from mmseg_polyp.errors import DatasetError


def load_stems(**options):
    write_labeled_images("k/pics", "k/outlines", range(16))
    init_default_scope("mmseg")
    dataset = DATASETS.build(dict(type="PolypDataset", **options))
    return [int(data_info["stem"]) for data_info in dataset.load_data_list()]


def load_listed_stems(list_text):
    Path("k").mkdir()
    Path("k/list.txt").write_text(list_text)
    data_prefix = dict(img_path="pics", seg_map_path="outlines")
    return load_stems(data_root="k", data_prefix=data_prefix, ann_file="list.txt")


def test_list_selects_stems():
    assert load_listed_stems("\r\n".join(map(str, range(12)))) == list(range(12))


def test_list_accepts_file_names_paths_and_empty_lines():
    assert load_listed_stems("12.png\npics/13.png\n\n14\n15\n") == [12, 13, 14, 15]


def test_unmatched_entry_is_rejected_with_line_number():
    with pytest.raises(DatasetError, match="line 2: no images match 99"):
        load_listed_stems("12\n99")


def test_data_prefix_without_list_or_data_root_selects_all_frames():
    data_prefix = dict(img_path="k/pics", seg_map_path="k/outlines")
    assert load_stems(data_prefix=data_prefix) == list(range(16))


def test_empty_list_is_rejected():
    Path("empty.txt").write_text("\n")
    with pytest.raises(DatasetError, match="lists no images"):
        select_listed_frames([], Path("empty.txt"))
