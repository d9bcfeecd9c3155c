"""Commands whose output location is locked or cannot be written."""

import errno
from pathlib import Path

import pytest
from helpers import run_failing_command

from mmseg_polyp.fileio.outputs import lock_directory


@pytest.mark.parametrize(
    "command_template",
    [
        "train demo_pld --data-root {data} --work-dir locked",
        "test demo_pld {run} --data-root {data} --work-dir locked",
        "test demo_pld {run} --data-root {data} --work-dir unlocked --out locked",
        "predict {run} {data}/TestDataset --out locked",
        "experiments demo_pld --data-root {data} --work-dir locked",
        "data check {data} --out locked",
        "demo --out locked",
    ],
)
def test_locked_directory_is_rejected(command_template, pld_work_dir, image_data_root, capsys):
    command = [
        arg.format(data=image_data_root, run=pld_work_dir) for arg in command_template.split()
    ]
    with lock_directory(Path("locked")):
        assert "another command is using locked" in run_failing_command(capsys, *command)
    assert not list(Path("locked").iterdir())


def test_work_dir_below_a_file_is_rejected(pld_work_dir, image_data_root, capsys):
    Path("file").touch()
    options = "--data-root", image_data_root, "--work-dir", "file/run"
    error = run_failing_command(capsys, "test", "demo_pld", pld_work_dir, *options)
    assert "file/run" in error
    assert "choose another" in error


def test_convert_leaves_no_file_on_a_full_disk(pld_work_dir, capsys, monkeypatch):
    def raise_no_space(path, content):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", raise_no_space)
    assert "No space left" in run_failing_command(capsys, "convert", pld_work_dir, "model.pth")
    assert not list(Path().iterdir())
