"""The forward pass of a training step. It runs eagerly and under CUDA graph capture alike."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, NamedTuple

import torch
from mmengine.optim import OptimWrapper
from mmseg.models import EncoderDecoder, SegDataPreProcessor
from mmseg.models.decode_heads.decode_head import BaseDecodeHead
from mmseg.utils import stack_batch
from torch import Tensor, nn

from mmseg_polyp.datasets import StackedBatch
from mmseg_polyp.models import CMAHead
from mmseg_polyp.models.decode_heads.head_losses import compute_stock_head_losses


class MethodOverride(NamedTuple):
    """A function that replaces the method ``name`` of one object, not of its class."""

    instance: Any
    name: str
    function: Callable


@contextmanager
def override_methods(overrides: Iterable[MethodOverride]) -> Iterator[None]:
    """Apply ``overrides`` for the duration of the context."""
    with ExitStack() as stack:
        for instance, name, function in overrides:
            attributes = vars(instance)
            if name in attributes:
                stack.callback(attributes.__setitem__, name, attributes[name])
            else:
                stack.callback(attributes.pop, name)
            attributes[name] = function
        yield


def build_loss_overrides(segmentor: EncoderDecoder) -> list[MethodOverride]:
    """Give the heads that use mmseg's ``loss_by_feat`` an equivalent that does not synchronize."""
    return [
        MethodOverride(module, "loss_by_feat", partial(compute_stock_head_losses, module))
        for module in segmentor.modules()
        if getattr(type(module), "loss_by_feat", None) is BaseDecodeHead.loss_by_feat
    ]


def build_compile_overrides(segmentor: EncoderDecoder, options: dict) -> list[MethodOverride]:
    """Compile the backbone and the heads, with the ``torch.compile`` arguments ``options``.

    The other parts of a step read data samples, whose metainfo would trigger recompilations.
    """
    methods = [(segmentor.backbone, "forward")]
    for module in segmentor.modules():
        if isinstance(module, CMAHead):
            methods.append((module, "forward_clip_groups"))
        elif isinstance(module, BaseDecodeHead):
            methods.append((module, "forward"))
    options = dict(dynamic=False) | options
    return [
        MethodOverride(module, name, torch.compile(getattr(module, name), **options))
        for module, name in methods
    ]


def compute_losses(
    model: nn.Module, batch: StackedBatch, optim_wrapper: OptimWrapper
) -> tuple[Tensor, dict[str, Tensor]]:
    """Return the total loss and the scalars to log, as mmengine's ``train_step`` computes them.

    Args:
        model: A segmentor, or its DDP wrapper.
        batch: A batch on the device of ``model``.
        optim_wrapper: It sets the precision, and whether DDP synchronizes the gradients.
    """
    segmentor: Any = getattr(model, "module", model)
    with optim_wrapper.optim_context(model):
        losses = model(**_preprocess_batch(segmentor.data_preprocessor, batch), mode="loss")
    return segmentor.parse_losses(losses)


def _preprocess_batch(preprocessor: Any, batch: StackedBatch) -> dict:
    """Apply ``preprocessor``, or an equivalent of ``SegDataPreProcessor`` for whole batches.

    That class reorders the channels of each image with an index list, which is copied to the GPU.
    """
    data_samples = batch.build_data_samples()
    if type(preprocessor) is not SegDataPreProcessor or preprocessor.batch_augments is not None:
        return preprocessor(dict(inputs=list(batch.images), data_samples=data_samples), True)
    images = batch.images
    if preprocessor._channel_conversion and images.shape[1] == 3:
        images = images.flip(1)
    images = images.float()
    if preprocessor._enable_normalize:
        images = (images - preprocessor.mean) / preprocessor.std
    inputs, data_samples = stack_batch(
        list(images),
        data_samples,
        size=preprocessor.size,
        size_divisor=preprocessor.size_divisor,
        pad_val=preprocessor.pad_val,
        seg_pad_val=preprocessor.seg_pad_val,
    )
    return dict(inputs=inputs, data_samples=data_samples)
