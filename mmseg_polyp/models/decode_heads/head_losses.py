"""The losses of a decode head, computed without reading a value from the device."""

from collections.abc import Iterable

import torch
from mmseg.models.decode_heads.decode_head import BaseDecodeHead
from mmseg.models.utils import resize
from mmseg.utils import SampleList
from torch import Tensor, nn


def sum_head_losses(head: BaseDecodeHead, predictions: Iterable[Tensor], labels: Tensor) -> dict:
    """Sum each loss of ``head`` over (B, K, H, W) ``predictions``, for (B, 1, H, W) ``labels``."""
    loss_modules = head.loss_decode
    if not isinstance(loss_modules, nn.ModuleList):
        loss_modules = [loss_modules]
    losses: dict[str, Tensor] = {}
    for logits in predictions:
        pixel_weights = head.sampler.sample(logits, labels) if head.sampler else None
        for loss_module in loss_modules:
            loss = loss_module(
                logits, labels[:, 0], weight=pixel_weights, ignore_index=head.ignore_index
            )
            losses[loss_module.loss_name] = losses.get(loss_module.loss_name, 0) + loss
    # With one channel, the accuracy would equal the fraction of background pixels.
    if logits.shape[1] > 1:
        losses["acc_seg"] = _compute_accuracy(logits, labels[:, 0], head.ignore_index)
    return losses


def compute_stock_head_losses(
    head: BaseDecodeHead, seg_logits: Tensor, batch_data_samples: SampleList
) -> dict:
    """Return the losses of mmseg's ``BaseDecodeHead.loss_by_feat``.

    That method indexes with a boolean mask for ``acc_seg``, which synchronizes the device.
    """
    labels = head._stack_batch_gt(batch_data_samples)
    logits = resize(seg_logits, labels.shape[2:], mode="bilinear", align_corners=head.align_corners)
    return sum_head_losses(head, [logits], labels)


@torch.no_grad()
def _compute_accuracy(logits: Tensor, labels: Tensor, ignore_index: int) -> Tensor:
    """Return the percentage of the valid (B, H, W) ``labels`` that the ``logits`` predict."""
    is_valid = labels != ignore_index
    is_correct = is_valid & (logits.max(1).indices == labels)
    return 100 * is_correct.sum() / is_valid.sum().clamp(min=1)
