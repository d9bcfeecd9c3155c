import os
from pathlib import Path
from unittest.mock import Mock

import pytest
from helpers import write_labeled_images

from mmseg_polyp.data_index import UnreadableInputError, find_source, index_dataset
from mmseg_polyp.data_index.directory_tree import MAX_DEPTH
from mmseg_polyp.errors import DatasetError


@pytest.mark.parametrize("target", ["..", "../..", "again"])
def test_symlink_cycle_is_named_and_skipped(target):
    write_labeled_images("d/a/images", "d/a/masks", range(2))
    Path("d/a/again").symlink_to(target)
    frames, [warning] = index_dataset(Path("d"))
    assert len(frames) == 2
    assert "a/again" in warning
    source = find_source("d", stills=True)
    assert source.count_frames() == 2
    assert Path("d/a/again") in source.skipped_paths


@pytest.mark.parametrize("name", ["0_loop.png", "0_loop.mp4"])
def test_input_that_links_to_itself_fails_after_the_other_inputs(name):
    write_labeled_images("d", "masks", [1])
    Path("d", name).symlink_to(name)
    frames = []
    with pytest.raises(UnreadableInputError, match=name):
        for clip in find_source("d", stills=True).clips:
            for frame in clip.iter_frames():
                frames.append(frame.name)
    assert frames == ["1"]


def test_directory_beyond_depth_limit_is_rejected_in_dataset_and_skipped_in_prediction():
    write_labeled_images("d/images", "d/masks", range(2))
    deepest_path = Path("d", *["x"] * MAX_DEPTH)
    write_labeled_images(deepest_path, deepest_path / "too_deep", [1])
    with pytest.raises(DatasetError, match="the limit is 64 directory levels"):
        index_dataset(Path("d"))
    source = find_source("d", stills=True)
    assert source.count_frames() == 3
    assert deepest_path / "too_deep" in source.skipped_paths


@pytest.mark.parametrize(
    ("list_items", "expected_item_count", "expected_directory_count"),
    [
        (lambda root: index_dataset(root).frames, 20, 64),
        # Prediction skips GT, and treats Edge as images.
        (lambda root: find_source(root).clips, 40, 43),
    ],
    ids=["dataset", "prediction input"],
)
def test_each_directory_is_listed_once(
    list_items, expected_item_count, expected_directory_count, monkeypatch
):
    for clip_index in range(20):
        for name in ("Frame", "GT", "Edge"):
            Path(f"d/{name}/case{clip_index}").mkdir(parents=True)
            Path(f"d/{name}/case{clip_index}/1.png").touch()
    scandir = Mock(wraps=os.scandir)
    monkeypatch.setattr(os, "scandir", scandir)
    assert len(list_items(Path("d"))) == expected_item_count
    listed_paths = [call.args[0] for call in scandir.call_args_list]
    assert len(listed_paths) == len(set(listed_paths)) == expected_directory_count
