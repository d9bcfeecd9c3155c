"""Resize logits and feature maps, and reduce logits to one channel."""

from collections.abc import Sequence

import torch.nn.functional as F
from torch import Size, Tensor


def resize_bilinear(maps: Tensor, size: Sequence[int], align_corners: bool = False) -> Tensor:
    """Resize (B, C, h, w) ``maps`` to ``size`` = (H, W). Maps of that size are returned as is."""
    if tuple(maps.shape[2:]) == tuple(size):
        return maps
    return F.interpolate(maps, tuple(size), mode="bilinear", align_corners=align_corners)


def compute_foreground_logit(logits: Tensor) -> Tensor:
    """Reduce (B, K, H, W) ``logits`` to the (B, 1, H, W) logit of any class other than 0."""
    if logits.shape[1] == 1:
        return logits
    return logits[:, 1:].logsumexp(1, keepdim=True) - logits[:, :1]


def get_input_size(img_meta: dict) -> Sequence[int]:
    """Return the (H, W) of the network input that a data sample's metainfo describes."""
    # mmseg's sliding-window inference stores the window size as a torch.Size.
    if isinstance(img_meta["img_shape"], Size):
        return img_meta["img_shape"][:2]
    return img_meta.get("pad_shape", img_meta["img_shape"])[:2]
