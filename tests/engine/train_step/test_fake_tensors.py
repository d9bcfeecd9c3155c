"""A training step on fake tensors, which have a device and a shape, but no values to read.

The device is ``meta``, since a backward pass on fake CUDA tensors requires a driver.
"""

from contextlib import contextmanager, nullcontext

import pytest
import torch
from mmengine.optim import OptimWrapper
from torch._subclasses.fake_tensor import DataDependentOutputException, FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from mmseg_polyp.engine.train_step import TrainStep


class DeviceOnlyMode(TorchDispatchMode):
    """Records each operation. Fails at a CPU tensor other than a scalar, and at an upload."""

    def __init__(self):
        super().__init__()
        self.operations = set()

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **(kwargs or {}))
        for tensor in filter(torch.is_tensor, tree_leaves((args, kwargs, result))):
            assert tensor.is_meta or tensor.ndim == 0, f"CPU tensor in {operation}"
            is_literal = operation is torch.ops.aten.lift_fresh.default
            assert not (is_literal and tensor.is_meta), f"upload in {operation}"
        self.operations.add(operation)
        return result


@contextmanager
def use_fake_device(model, batch):
    """Move ``model`` and ``batch`` to the fake device. Yield the mode and an ``OptimWrapper``."""
    model.to("meta")
    batch.images, batch.labels = batch.images.to("meta"), batch.labels.to("meta")
    optimizer = torch.optim.SGD(model.parameters())
    optim_wrapper = OptimWrapper(optimizer, clip_grad=dict(max_norm=1))
    with FakeTensorMode(allow_non_fake_inputs=True), DeviceOnlyMode() as mode:
        yield mode, optim_wrapper


@pytest.mark.parametrize("model_name", ["pld", "cma", "augmented", "stock"])
def test_step_reads_no_value_and_creates_no_cpu_tensor(
    model_name, build_segmentor, generate_batch, monkeypatch
):
    # Autocast does not support the meta device.
    monkeypatch.setattr(torch, "autocast", lambda *args, **kwargs: nullcontext())
    model, batch = build_segmentor(model_name), generate_batch(0)
    with use_fake_device(model, batch) as (mode, optim_wrapper):
        scalars = TrainStep(model)(batch, optim_wrapper)
    assert scalars["loss"].is_meta
    assert scalars["grad_norm"].is_meta
    assert torch.ops.aten.convolution_backward.default in mode.operations


def test_mmengine_step_fails_with_fake_tensors(build_segmentor, generate_batch):
    model, batch = build_segmentor("pld"), generate_batch(0)
    with (
        use_fake_device(model, batch) as (_, optim_wrapper),
        pytest.raises(
            (AssertionError, DataDependentOutputException),
            match=r"tensor in|upload in|_local_scalar",
        ),
    ):
        model.train_step(batch, optim_wrapper)
