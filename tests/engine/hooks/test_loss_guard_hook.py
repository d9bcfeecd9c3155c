from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from helpers import run_failing_command

from mmseg_polyp.engine import LossGuardHook


def test_non_finite_loss_stops_training_before_a_checkpoint(image_data_root, capsys):
    options = "log_level=ERROR", "train_cfg.max_epochs=1", "optim_wrapper.optimizer.lr=1e30"
    command = "train", "demo_pld", "--data-root", image_data_root, "--cfg-options", *options
    assert "the loss is nan" in run_failing_command(capsys, *command)
    assert not list(Path().rglob("*.pth"))


@pytest.mark.parametrize("out_channels, expects_accuracy", [(1, False), (2, True)])
def test_accuracy_is_removed_for_one_channel(out_channels, expects_accuracy):
    outputs = {"loss": torch.tensor(1.0), "decode.acc_seg": torch.tensor(90.0)}
    runner = SimpleNamespace(model=SimpleNamespace(out_channels=out_channels))
    LossGuardHook().after_train_iter(runner, 0, outputs=outputs)
    assert ("decode.acc_seg" in outputs) == expects_accuracy
