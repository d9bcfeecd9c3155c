"""Resuming an interrupted run."""

import errno
import shutil
from pathlib import Path

import pytest
import torch
from helpers import (
    assert_equal_weights,
    generate_sample,
    interrupt_training,
    run_command,
    run_failing_command,
    save_image,
    train_briefly,
    write_derived_config,
    write_small_dataset,
)

from mmseg_polyp.checkpoint.loading import read_checkpoint

QUIET = "--cfg-options", "log_level=ERROR"
EPOCH_BASED = "train_cfg = dict(max_epochs=3)"
ITER_BASED = (
    "train_cfg = dict(_delete_=True, type='IterBasedTrainLoop', max_iters=7, val_interval=2)"
)
GRADIENT_ACCUMULATION = f"{EPOCH_BASED}\noptim_wrapper = dict(accumulative_counts=2)"
ITER_BASED_CHECKPOINTS = (
    f"{EPOCH_BASED}\ndefault_hooks = dict(checkpoint=dict(by_epoch=False, interval=2))"
)
RESUME_COMMAND = (
    *("train", "demo_pld", "--data-root", "data", "--work-dir", "run", "--resume"),
    *(*QUIET, "train_cfg.max_epochs=1"),
)


def train_with_and_without_interruption(source, data_root, resumed_num_workers=0):
    """Train a derived config in the directories ``uninterrupted`` and ``resumed``."""
    command = "train", write_derived_config(source), "--data-root", data_root, *QUIET
    assert run_command(*command, "--work-dir", "uninterrupted") == 0
    with interrupt_training(iteration=4):
        assert run_command(*command, "--work-dir", "resumed") == 130
    options = f"train_dataloader.num_workers={resumed_num_workers}", "--resume"
    assert run_command(*command, *options, "--work-dir", "resumed") == 0


def read_head_weights(path):
    state_dict = read_checkpoint(path)["state_dict"]
    kernels = [t for key, t in state_dict.items() if key.startswith("decode_head") and t.ndim == 4]
    return torch.cat([kernel.flatten() for kernel in kernels])


@pytest.fixture(scope="module")
def finished_run_template(tmp_path_factory):
    directory = tmp_path_factory.mktemp("finished")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(directory)
        train_briefly("demo_pld", write_small_dataset("data"), "run", epochs=1)
    return directory


@pytest.fixture
def finished_run(finished_run_template):
    """Copy a dataset to ``data``, and a run of one epoch on it to ``run``."""
    shutil.copytree(finished_run_template, ".", dirs_exist_ok=True)


@pytest.mark.usefixtures("cpu_training", "unlimited_workers")
@pytest.mark.parametrize(
    "source, num_workers",
    [
        pytest.param(EPOCH_BASED, 0, id="epoch_based"),
        pytest.param(ITER_BASED, 0, id="iter_based"),
        pytest.param(ITER_BASED, 1, id="iter_based_with_worker"),
        pytest.param(GRADIENT_ACCUMULATION, 0, id="gradient_accumulation"),
        pytest.param(ITER_BASED_CHECKPOINTS, 0, id="iter_based_checkpoints"),
    ],
)
def test_resume_gives_equal_weights_on_the_cpu(small_data_root, source, num_workers):
    train_with_and_without_interruption(source, small_data_root, num_workers)
    assert_equal_weights("uninterrupted", "resumed")


def test_resume_gives_close_weights_on_the_default_device(small_data_root):
    keep_all = "default_hooks = dict(checkpoint=dict(max_keep_ckpts=3))"
    train_with_and_without_interruption(f"{EPOCH_BASED}\n{keep_all}", small_data_root)
    # GPU kernels are not deterministic, so compare with the update since the resumed checkpoint.
    expected = read_head_weights("uninterrupted")
    update_norm = (expected - read_head_weights("uninterrupted/epoch_1.pth")).norm()
    assert (expected - read_head_weights("resumed")).norm() < 0.2 * update_norm


@pytest.mark.usefixtures("finished_run")
@pytest.mark.parametrize(
    "options, expected_message",
    [
        (["train_cfg.max_epochs=3"], "train_cfg.max_epochs was 1 and is now 3"),
        (["optim_wrapper.optimizer.lr=0.02"], "lr was 0.005 and is now 0.02"),
        (["randomness.seed=1"], "seed was 0"),
        (["--val-fraction", "0.2"], "validation fraction"),
    ],
)
def test_resume_rejects_changed_settings(options, expected_message, capsys):
    dumped_config = Path("run/demo_pld.py").read_text()
    assert expected_message in run_failing_command(capsys, *RESUME_COMMAND, *options)
    assert Path("run/demo_pld.py").read_text() == dumped_config


@pytest.mark.usefixtures("finished_run")
def test_resume_rejects_changed_data(capsys):
    save_image("data/train/masks/3.png", generate_sample(4)[1])
    assert "data has changed" in run_failing_command(capsys, *RESUME_COMMAND)


@pytest.mark.usefixtures("finished_run")
def test_resume_accepts_moved_data():
    Path("data").rename("moved")
    assert run_command("train", "run/demo_pld.py", "--data-root", "moved", "--resume") == 0


def test_extending_a_run_archives_its_results(small_data_root):
    config_path = write_derived_config("param_scheduler = None")
    options = "--data-root", small_data_root, "--work-dir", "run", *QUIET
    assert run_command("train", config_path, *options, "train_cfg.max_epochs=1") == 0
    assert run_command("test", config_path, "run", *options) == 0
    original_results = Path("run/results.json").read_bytes()
    assert run_command("train", config_path, *options, "train_cfg.max_epochs=2", "--resume") == 0
    assert [path.read_bytes() for path in Path("run").glob("results*")] == [original_results]
    assert not Path("run/results.json").exists()


def test_resuming_a_copy_leaves_the_original_checkpoints(small_data_root):
    save_best = "default_hooks = dict(checkpoint=dict(save_best='mae', rule='less'))"
    config_path = write_derived_config(f"param_scheduler = None\n{save_best}")
    options = "--data-root", small_data_root, "--val-fraction", 0.3, "--work-dir", "original"
    assert run_command("train", config_path, *options, *QUIET, "train_cfg.max_epochs=1") == 0
    original_checkpoints = sorted(Path("original").glob("*.pth"))
    shutil.copytree("original", "copy")
    command = "train", f"copy/{config_path}", "--resume", *QUIET, "train_cfg.max_epochs=6"
    assert run_command(*command) == 0
    [best_checkpoint] = Path("copy").glob("best*")
    assert best_checkpoint.name != "best_mae_epoch_1.pth"
    assert sorted(Path("original").glob("*.pth")) == original_checkpoints


def test_resume_recovers_from_a_full_disk(small_data_root, monkeypatch, capsys):
    command = "train", "demo_pld", "--data-root", small_data_root, "--work-dir", "run"
    command += "--cfg-options", "train_cfg.max_epochs=4"
    original_write_bytes = Path.write_bytes

    def fail_at_epoch_3(path, content):
        if "epoch_3" not in path.name:
            return original_write_bytes(path, content)
        original_write_bytes(path, content[:1000])
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", fail_at_epoch_3)
        assert "No space left" in run_failing_command(capsys, *command)
    assert [path.name for path in Path("run").glob("*epoch*")] == ["epoch_2.pth"]
    # A killed process may also leave the temporary file, and an empty last_checkpoint.
    Path("run/.epoch_3.pth.1.partial").write_text("half")
    Path("run/last_checkpoint").write_text("")
    assert "--resume" in run_failing_command(capsys, *command)
    assert run_command(*command, "--resume") == 0
    assert "resumed epoch: 2" in capsys.readouterr().out
    assert not list(Path("run").glob(".*"))
    checkpoint = read_checkpoint("run")
    assert checkpoint["meta"]["epoch"] == 4
    assert checkpoint["optimizer"]["state"][0]["step"] == 12
