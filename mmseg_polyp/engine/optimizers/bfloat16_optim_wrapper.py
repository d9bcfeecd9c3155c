"""Mixed-precision training in bfloat16, on any device."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from mmengine.optim import OptimWrapper
from mmseg.registry import OPTIM_WRAPPERS
from torch import nn


@OPTIM_WRAPPERS.register_module()
class BFloat16OptimWrapper(OptimWrapper):
    """Run the forward pass under bfloat16 autocast, without loss scaling.

    Unlike mmengine's ``AmpOptimWrapper``, it supports the CPU.

    Args:
        optimizer: The optimizer to wrap.
        accumulative_counts: The number of iterations over which gradients are accumulated.
        clip_grad: The gradient clipping options, as for ``OptimWrapper``.
    """

    @contextmanager
    def optim_context(self, model: nn.Module) -> Iterator[None]:
        """Enable autocast on the device of ``model``."""
        device = next(model.parameters()).device
        with super().optim_context(model), torch.autocast(device.type, torch.bfloat16):
            yield
