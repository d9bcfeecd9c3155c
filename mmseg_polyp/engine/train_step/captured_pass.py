"""A forward and backward pass that is captured for one batch shape."""

import pickle
import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import torch
from mmengine.optim import OptimWrapper
from mmseg.models import EncoderDecoder
from torch import Tensor, nn

from mmseg_polyp.datasets import StackedBatch

from .forward import compute_losses
from .graph_recorder import CudaGraphRecorder

# A graph fixes all Python values, so a captured pass gets only the metainfo that selects the graph.
CAPTURED_META_KEYS = ("clip_length", "clip_references")
# Relative tolerances. The backward kernels of a GPU are not deterministic, even in bfloat16.
LOSS_TOLERANCE = 0.01
GRADIENT_TOLERANCE = 0.05


class PassOutputs(NamedTuple):
    """The scalars to log, including ``loss``, and the gradient of each used parameter, by name."""

    scalars: dict[str, Tensor]
    gradients: dict[str, Tensor]


class GradientPass(nn.Module):
    """Computes the losses and the gradients of a batch. This is the function that is captured.

    Args:
        segmentor: The model, without a DDP wrapper.
        optim_wrapper: It sets the precision.
    """

    def __init__(self, segmentor: EncoderDecoder, optim_wrapper: OptimWrapper):
        super().__init__()
        self.segmentor = segmentor
        self.optim_wrapper = optim_wrapper

    def forward(self, batch: StackedBatch, loss_scale: Tensor) -> PassOutputs:
        """Accumulate the gradients of ``loss_scale * loss`` into the parameters' ``grad``."""
        loss, scalars = compute_losses(self.segmentor, batch, self.optim_wrapper)
        (loss * loss_scale).backward()
        gradients = {
            name: parameter.grad
            for name, parameter in self.segmentor.named_parameters()
            if parameter.grad is not None
        }
        return PassOutputs({name: value.detach() for name, value in scalars.items()}, gradients)

    def run_on_aliases(self, batch: StackedBatch, loss_scale: Tensor) -> PassOutputs:
        """Run on new leaf tensors that share the memory of the parameters.

        This leaves the parameters' ``grad`` unchanged. It also avoids their gradient accumulators,
        which DDP binds to the default stream, on which a capture cannot depend.
        """
        aliases: dict[str, Tensor] = {
            name: nn.Parameter(parameter.detach())
            for name, parameter in self.named_parameters()
            if parameter.requires_grad
        }
        return torch.func.functional_call(self, aliases, (batch, loss_scale))


class CapturedPass:
    """The graph of a :class:`GradientPass`, and its input and output tensors.

    The constructor requires that a replay on ``batch`` equals the eager pass. Whether it succeeds
    or raises, the model's buffers and gradients and all random generators keep their state.

    Args:
        gradient_pass: The function to capture.
        batch: A batch on the model's device. Later batches must have its shapes and clips.
        recorder: It captures the graph.
    """

    def __init__(
        self, gradient_pass: GradientPass, batch: StackedBatch, recorder: CudaGraphRecorder
    ):
        device = batch.images.device
        metainfos = [
            {key: metainfo[key] for key in CAPTURED_META_KEYS if key in metainfo}
            for metainfo in batch.metainfos
        ]
        self._batch = StackedBatch(batch.images.clone(), batch.labels.clone(), metainfos)
        self._loss_scale = torch.ones((), device=device)
        with _preserve_training_state(gradient_pass, device):
            expected = gradient_pass(batch, self._loss_scale)
        with _preserve_training_state(gradient_pass, device):
            host_state = _get_host_state(gradient_pass, device)
            self._replay, self._outputs = recorder.record(
                lambda: gradient_pass.run_on_aliases(self._batch, self._loss_scale)
            )
            if _get_host_state(gradient_pass, device) != host_state:
                raise RuntimeError("the loss draws random numbers on the CPU, or replaces a buffer")
        with _preserve_training_state(gradient_pass, device):
            self._replay()
            _require_equal_outputs(self._outputs, expected)

    def replay(self, batch: StackedBatch, loss_scale: Tensor) -> PassOutputs:
        """Run the pass on ``batch``. The next replay of any graph overwrites the outputs."""
        self._batch.images.copy_(batch.images)
        self._batch.labels.copy_(batch.labels)
        self._loss_scale.copy_(loss_scale)
        self._replay()
        return self._outputs


@contextmanager
def _preserve_training_state(model: nn.Module, device: torch.device) -> Iterator[None]:
    """Clear the gradients. On exit, restore them, the buffers and all random generators."""
    buffers = [
        (module, name, buffer, buffer.detach().clone())
        for module in model.modules()
        for name, buffer in module.named_buffers(recurse=False)
    ]
    gradients = [(parameter, parameter.grad) for parameter in model.parameters()]
    python_state, numpy_state = random.getstate(), np.random.get_state()
    model.zero_grad(set_to_none=True)
    try:
        with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
            yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)
        for parameter, gradient in gradients:
            parameter.grad = gradient
        for module, name, buffer, saved_values in buffers:
            setattr(module, name, buffer)
            if not torch.equal(buffer, saved_values):
                buffer.detach().copy_(saved_values)


def _get_host_state(model: nn.Module, device: torch.device) -> list[Any]:
    """Return the state that an eager pass may advance, but that a replay would not."""
    state = [random.getstate(), pickle.dumps(np.random.get_state()), *map(id, model.buffers())]
    if device.type != "cpu":
        state.append(torch.get_rng_state().tolist())
    return state


def _require_equal_outputs(actual: PassOutputs, expected: PassOutputs) -> None:
    if actual.gradients.keys() != expected.gradients.keys():
        raise RuntimeError("the graph computes the gradients of other parameters")
    loss_error = _compute_relative_error(dict(loss=actual.scalars["loss"]), expected.scalars)
    gradient_error = _compute_relative_error(actual.gradients, expected.gradients)
    # The negation also rejects NaN.
    if not (loss_error <= LOSS_TOLERANCE and gradient_error <= GRADIENT_TOLERANCE):
        raise RuntimeError(
            f"the graph's loss differs from the eager loss by {loss_error:.1%}, and its gradients "
            f"by {gradient_error:.1%}"
        )


def _compute_relative_error(actual: dict[str, Tensor], expected: dict[str, Tensor]) -> float:
    """Return ``|actual - expected| / |expected|`` in the L2 norm, over the keys of ``actual``."""
    errors = torch.stack([(actual[name] - expected[name]).float().norm() for name in actual])
    norms = torch.stack([expected[name].float().norm() for name in actual])
    return (errors.norm() / norms.norm().clamp(min=1e-12)).item()
