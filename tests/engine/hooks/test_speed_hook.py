import copy
import os
import subprocess
import sys
from types import SimpleNamespace

import pytest
import torch
from helpers import train_briefly
from torch import nn

from mmseg_polyp.checkpoint.paths import find_latest_checkpoint
from mmseg_polyp.engine import SpeedHook


def apply_speed_hook(model):
    optim_wrapper = SimpleNamespace(optimizer=torch.optim.SGD(model.parameters()))
    runner = SimpleNamespace(model=model, optim_wrapper=optim_wrapper, distributed=False)
    SpeedHook().before_train(runner)


def test_model_is_converted_to_channels_last():
    model = nn.Conv2d(4, 8, 3, stride=2)
    apply_speed_hook(model)
    assert model.weight.is_contiguous(memory_format=torch.channels_last)


@pytest.mark.parametrize("in_channels", [1, 4, 7])
def test_narrow_strided_pointwise_convolution_has_correct_gradients(in_channels):
    reference = nn.Conv2d(in_channels, 8, 1, stride=2)
    model = copy.deepcopy(reference)
    apply_speed_hook(model)
    inputs = torch.randn(12, in_channels, 24, 24)
    outputs = model(inputs.to(memory_format=torch.channels_last))
    # Assert the format first, since the channels-last backward pass could hang this process.
    assert outputs.is_contiguous()
    outputs.sum().backward()
    reference(inputs).sum().backward()
    torch.testing.assert_close(model.weight.grad, reference.weight.grad)


def test_backbone_with_four_channels_trains_on_two_threads(clip_data_root):
    command = [sys.executable, "-m", "mmseg_polyp", "train", "demo_cma", "--work-dir", "run"]
    command += ["--data-root", clip_data_root, "--cfg-options", "train_cfg.max_epochs=1"]
    command += ["model.backbone.base_channels=4", "model.backbone.stem_channels=4"]
    command += ["model.decode_head.in_channels=[4,8,16,32]", "log_level=ERROR"]
    environment = dict(OMP_NUM_THREADS="2", OMP_WAIT_POLICY="passive", CUDA_VISIBLE_DEVICES="")
    subprocess.run(command, env=os.environ | environment, check=True, timeout=300)


def test_compile_supports_paramwise_cfg(image_data_root):
    options = dict(
        compile=dict(backend="eager"),
        optim_wrapper=dict(paramwise_cfg=dict(custom_keys=dict(head=dict(lr_mult=10)))),
        train_dataloader=dict(dataset=dict(cut=(0, 0.1))),
    )
    assert find_latest_checkpoint(train_briefly("demo_pld", image_data_root, "run", 1, **options))
