"""Losses that support both one logit per pixel and one logit per class."""

from .bce_loss import PolypBCELoss
from .binary_loss import BinaryLoss
from .dice_loss import PolypDiceLoss
from .iou_loss import PolypIoULoss
from .peak_loss import PolypPeakLoss
from .validation import find_multi_logit_loss, require_single_logit_losses

__all__ = [
    "BinaryLoss",
    "PolypBCELoss",
    "PolypDiceLoss",
    "PolypIoULoss",
    "PolypPeakLoss",
    "find_multi_logit_loss",
    "require_single_logit_losses",
]
