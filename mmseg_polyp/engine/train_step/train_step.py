"""A replacement for the ``train_step`` method of a segmentor or of its DDP wrapper."""

from typing import Any

from mmengine.optim import OptimWrapper
from torch import Tensor, nn

from mmseg_polyp.datasets.stacked_batch import pack_batch

from .delayed_scalars import DelayedScalars
from .forward import (
    MethodOverride,
    build_compile_overrides,
    build_loss_overrides,
    compute_losses,
    override_methods,
)
from .graph_cache import GraphCache


class TrainStep:
    """Makes the same update as mmengine's ``train_step``, without waiting for the device.

    Args:
        model: A segmentor, or its DDP wrapper.
        graph_cache: It replays the batches that it can capture. None runs all of them eagerly.
        compile_options: The ``torch.compile`` arguments for the backbone and the heads, or None.

    Attributes:
        waits_for_losses: Whether a call returns its own losses. Otherwise, on a GPU, it returns
            those of the previous call.
    """

    def __init__(
        self,
        model: nn.Module,
        graph_cache: GraphCache | None = None,
        compile_options: dict | None = None,
    ):
        self.model: Any = model
        self.graph_cache = graph_cache
        self.waits_for_losses = False
        self._segmentor: Any = getattr(model, "module", model)
        self._delayed_scalars = DelayedScalars()
        self._overrides = build_loss_overrides(self._segmentor)
        if compile_options is not None:
            self._overrides += build_compile_overrides(self._segmentor, compile_options)

    def __call__(self, data: Any, optim_wrapper: OptimWrapper) -> dict[str, Tensor]:
        """Train on the batch ``data``, and return the scalars to log."""
        gradient_norms: dict[str, Tensor] = {}
        with override_methods(self._overrides + _defer_clip_log(optim_wrapper, gradient_norms)):
            scalars = self._update_parameters(data, optim_wrapper)
        return self._delayed_scalars.swap_scalars(scalars | gradient_norms, self.waits_for_losses)

    def _update_parameters(self, data: Any, optim_wrapper: OptimWrapper) -> dict[str, Tensor]:
        batch = pack_batch(data)
        losses = None
        if batch is not None:
            batch = batch.to(next(self._segmentor.parameters()).device)
            if self.graph_cache:
                losses = self.graph_cache.compute_losses(batch)
        if losses is None and self.graph_cache:
            self.graph_cache.prepare_eager_step()
        if batch is None:
            return type(self.model).train_step(self.model, data, optim_wrapper)
        loss, scalars = losses or compute_losses(self.model, batch, optim_wrapper)
        optim_wrapper.update_params(loss)
        return scalars


def _defer_clip_log(optim_wrapper: OptimWrapper, norms: dict[str, Tensor]) -> list[MethodOverride]:
    """Store the gradient norm in ``norms``, since ``optim_wrapper`` would read it to log it."""
    if not optim_wrapper.clip_grad_kwargs:
        return []
    clip_function: Any = optim_wrapper.clip_func

    def clip_gradients(*args: Any, **kwargs: Any) -> None:
        norm = clip_function(*args, **kwargs)
        if norm is not None:
            norms[optim_wrapper.grad_name] = norm

    return [MethodOverride(optim_wrapper, "clip_func", clip_gradients)]
