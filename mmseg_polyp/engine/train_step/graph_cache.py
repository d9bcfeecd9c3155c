"""The CUDA graphs of a training run, and the hand-over of their gradients to the optimizer."""

import logging
from collections.abc import Hashable
from typing import Any

import torch
from mmengine.logging import print_log
from mmengine.optim import AmpOptimWrapper, OptimWrapper
from torch import Tensor, nn

from mmseg_polyp.datasets import StackedBatch

from .captured_pass import CAPTURED_META_KEYS, CapturedPass, GradientPass
from .forward import MethodOverride, override_methods
from .graph_recorder import CudaGraphRecorder


class GraphCache:
    """Replays the forward and backward pass, with one graph for each batch shape.

    Args:
        model: A segmentor, or its DDP wrapper.
        optim_wrapper: The optimizer wrapper of the run.
        recorder: It captures the graphs.
        max_graphs: The number of graphs to capture. Batches of further shapes run eagerly.

    Attributes:
        passes: The captured pass of each batch signature. It is empty after a failed capture.
    """

    def __init__(
        self,
        model: nn.Module,
        optim_wrapper: OptimWrapper,
        recorder: CudaGraphRecorder,
        max_graphs: int,
    ):
        self.model = model
        self.optim_wrapper = optim_wrapper
        self.recorder = recorder
        self.max_graphs = max_graphs
        self.passes: dict[Hashable, CapturedPass] = {}
        self._segmentor: Any = getattr(model, "module", model)
        self._modules = list(self._segmentor.modules())
        self._parameters = dict(self._segmentor.named_parameters())
        # A rank that captures would run more collectives than a rank that replays.
        if any("SyncBatchNorm" in type(module).__name__ for module in self._modules):
            self._disable("SyncBatchNorm communicates between the ranks")

    def compute_losses(self, batch: StackedBatch) -> tuple[Tensor, dict[str, Tensor]] | None:
        """Replay the equivalent of :func:`.forward.compute_losses`, if ``batch`` has a graph.

        ``backward`` on the returned loss delivers the replayed gradients. So gradient
        accumulation, loss scaling, DDP's all-reduce and the optimizer run as in an eager step.
        """
        captured_pass = self._get_or_capture_pass(batch)
        if captured_pass is None:
            return None
        # In float16, unscaled gradients would underflow inside the graph.
        loss_scale = self.optim_wrapper.scale_loss(torch.ones((), device=batch.images.device))
        if isinstance(self.optim_wrapper, AmpOptimWrapper):
            loss_scale = self.optim_wrapper.loss_scaler.scale(loss_scale)
        scalars, gradients = captured_pass.replay(batch, loss_scale)
        parameters = [self._parameters[name] for name in gradients]

        def attach_gradients(loss: Tensor) -> Tensor:
            return _AttachGradients.apply(loss, loss_scale, list(gradients.values()), *parameters)

        # DDP reduces only the gradients of a result of its own forward method.
        override = MethodOverride(self._segmentor, "forward", attach_gradients)
        with override_methods([override]), self.optim_wrapper.optim_context(self.model):
            return self.model(scalars["loss"]), scalars

    def prepare_eager_step(self) -> None:
        """Release the graphs if an eager step, which cannot use their memory, might not fit."""
        if self.passes and not self.recorder.has_memory_for_eager_step():
            self._disable("a batch has no graph, and the GPU lacks the memory to run both")

    def _get_or_capture_pass(self, batch: StackedBatch) -> CapturedPass | None:
        if not self.max_graphs:
            return None
        signature = self._get_signature(batch)
        if signature in self.passes or len(self.passes) >= self.max_graphs:
            return self.passes.get(signature)
        gradient_pass = GradientPass(self._segmentor, self.optim_wrapper)
        try:
            self.passes[signature] = CapturedPass(gradient_pass, batch, self.recorder)
        # An error that the capture did not cause is raised again by the eager step.
        except Exception as error:
            first_line = str(error).partition("\n")[0]
            self._disable(f"{type(error).__name__}: {first_line}")
            return None
        print_log(f"Captured a CUDA graph for batches of {list(batch.images.shape)}", "current")
        return self.passes[signature]

    def _get_signature(self, batch: StackedBatch) -> Hashable:
        """Return what a graph fixes. A hook may freeze a layer, or reallocate a parameter."""
        parameters = self._parameters.values()
        return (
            batch.images.shape,
            batch.images.dtype,
            batch.labels.shape,
            tuple(metainfo.get(key) for metainfo in batch.metainfos for key in CAPTURED_META_KEYS),
            tuple(module.training for module in self._modules),
            tuple((parameter.data_ptr(), parameter.requires_grad) for parameter in parameters),
        )

    def _disable(self, reason: str) -> None:
        print_log(f"Training without CUDA graphs: {reason}", "current", logging.WARNING)
        self.max_graphs = 0
        self.passes.clear()


class _AttachGradients(torch.autograd.Function):
    """Connects a loss to the parameters, given the gradients of ``loss_scale * loss``."""

    @staticmethod
    def forward(
        ctx: Any, loss: Tensor, loss_scale: Tensor, gradients: list[Tensor], *parameters: Tensor
    ) -> Tensor:
        ctx.loss_scale, ctx.gradients = loss_scale, gradients
        return loss.float().clone()

    @staticmethod
    def backward(ctx: Any, loss_gradient: Tensor) -> tuple[Tensor | None, ...]:
        # The factor is 1 for mmengine's wrappers. The products are copies that outlive a replay.
        gradients = torch._foreach_mul(ctx.gradients, loss_gradient / ctx.loss_scale)
        return None, None, None, *gradients
