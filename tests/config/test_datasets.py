import os
from collections import Counter
from pathlib import Path

import pytest
from helpers import load_test_config, run_command

from mmseg_polyp.apis.train import prepare_training
from mmseg_polyp.errors import DatasetError


@pytest.fixture
def scan_counts(monkeypatch):
    """The number of ``os.scandir`` calls for each directory."""
    counts, original_scandir = Counter(), os.scandir

    def count_scandir(path="."):
        counts[str(path)] += 1
        return original_scandir(path)

    monkeypatch.setattr(os, "scandir", count_scandir)
    return counts


@pytest.fixture
def config_with_test_loader_for_validation(image_data_root):
    cfg = load_test_config("demo_pld", image_data_root)
    cfg.val_dataloader = cfg.test_dataloader.copy()
    return cfg


def test_validation_does_not_fall_back_to_the_test_split(config_with_test_loader_for_validation):
    with pytest.raises(DatasetError, match=r"no val split.*split=test"):
        prepare_training(config_with_test_loader_for_validation)


def test_validation_uses_the_test_split_on_request(config_with_test_loader_for_validation):
    config_with_test_loader_for_validation.val_dataloader.dataset.split = "test"
    cfg, _ = prepare_training(config_with_test_loader_for_validation)
    assert cfg.val_dataloader.dataset.split == "test"


@pytest.mark.parametrize("command", ["train", "test"])
def test_command_scans_each_data_directory_once(
    command, pld_work_dir, image_data_root, scan_counts
):
    arguments = ["--val-fraction", 0.2] if command == "train" else [pld_work_dir]
    arguments += ["--data-root", image_data_root, "--work-dir", "run"]
    arguments += ["--cfg-options", "log_level=ERROR", "train_cfg.max_epochs=1"]
    assert run_command(command, "demo_pld", *arguments) == 0
    counts = [count for path, count in scan_counts.items() if Path(path).name == "images"]
    assert len(counts) == 3
    assert set(counts) == {1}
