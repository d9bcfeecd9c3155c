import os
from contextlib import chdir
from pathlib import Path
from unittest.mock import Mock

import pytest
from helpers import generate_sample, run_command, save_image, write_labeled_images

from mmseg_polyp.data_index import (
    FrameSelection,
    cache_data_index,
    hash_frames,
    index_dataset,
    validate_frames,
    validation,
)
from mmseg_polyp.errors import DatasetError

ROOT = Path("d")


@pytest.fixture(autouse=True)
def dataset_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_labeled_images("d/train/images", "d/train/masks", range(4))
    write_labeled_images("d/val/images", "d/val/masks", range(4, 6))


def install_spy(monkeypatch, module, name):
    spy = Mock(wraps=getattr(module, name))
    monkeypatch.setattr(module, name, spy)
    return spy


def test_selections_share_one_directory_scan(monkeypatch):
    scandir = install_spy(monkeypatch, os, "scandir")
    with cache_data_index():
        assert len(FrameSelection(ROOT).select_frames().frames) == 4
        assert len(FrameSelection("d", split="val").select_frames().frames) == 2
    assert scandir.call_count == 7


def test_train_lists_each_directory_once(monkeypatch):
    scandir = install_spy(monkeypatch, os, "scandir")
    options = ("--cfg-options", "log_level=ERROR", "train_cfg.max_epochs=1")
    assert run_command("train", "demo_pld", "--data-root", ROOT, *options) == 0
    listed_paths = [str(call.args[0]) for call in scandir.call_args_list]
    assert listed_paths.count(str(ROOT.absolute() / "train/images")) == 1


def test_callers_receive_independent_copies():
    expected = index_dataset(ROOT)
    with cache_data_index():
        index = index_dataset(ROOT)
        index.frames[0].subset = "modified"
        index.frames.pop()
        index.warnings.append("modified")
        assert index_dataset(ROOT) == expected


def test_nothing_is_cached_outside_context():
    assert len(index_dataset(ROOT).frames) == 6
    write_labeled_images("d/val/images", "d/val/masks", [6])
    assert len(index_dataset(ROOT).frames) == 7


def test_cache_is_discarded_after_exception():
    with pytest.raises(RuntimeError), cache_data_index():
        index_dataset(ROOT)
        raise RuntimeError
    write_labeled_images("d/val/images", "d/val/masks", [6])
    with cache_data_index():
        assert len(index_dataset(ROOT).frames) == 7


def test_nested_context_shares_outer_cache(monkeypatch):
    with cache_data_index():
        with cache_data_index():
            index_dataset(ROOT)
        scandir = install_spy(monkeypatch, os, "scandir")
        index_dataset(ROOT)
    scandir.assert_not_called()


def test_relative_path_is_cached_per_working_directory():
    with cache_data_index():
        with chdir("d/train"):
            assert len(index_dataset(Path()).frames) == 4
        with chdir("d/val"):
            assert len(index_dataset(Path()).frames) == 2


@pytest.mark.parametrize(
    ("function", "reader_name", "expected_call_count"),
    [
        (validate_frames, "read_image_header", 12),
        (validate_frames, "read_mask", 6),
        (hash_frames, "hash_sample", 6),
    ],
)
def test_each_file_is_read_once(function, reader_name, expected_call_count, monkeypatch):
    reader = install_spy(monkeypatch, validation, reader_name)
    with cache_data_index():
        function(index_dataset(ROOT).frames)
        function(index_dataset(ROOT).frames[1:])
    assert reader.call_count == expected_call_count


def test_repeated_validation_raises_again():
    Path("d/val/masks/4.png").write_bytes(b"invalid")
    with cache_data_index():
        for _ in range(2):
            with pytest.raises(DatasetError, match=r"4\.png"):
                validate_frames(index_dataset(ROOT).frames)


def test_hash_reflects_mask_edit_between_contexts():
    frames = index_dataset(ROOT).frames[:1]
    with cache_data_index():
        [original] = hash_frames(frames)
    save_image(frames[0].mask, generate_sample(9)[1])
    with cache_data_index():
        [edited] = hash_frames(frames)
    assert edited.image == original.image
    assert edited.frame != original.frame
