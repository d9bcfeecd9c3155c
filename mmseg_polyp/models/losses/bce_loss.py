"""The binary cross-entropy loss."""

import torch.nn.functional as F
from mmseg.registry import MODELS
from torch import Tensor

from .binary_loss import SPATIAL_DIMS, BinaryLoss


@MODELS.register_module()
class PolypBCELoss(BinaryLoss):
    """Binary cross-entropy, as a weighted mean over the pixels of each image.

    Args:
        boundary_weight: ``a`` in the pixel weight ``1 + a * |local_mean(target) - target|``.
            CMSA-Net's weighted BCE uses 5.
        loss_weight: The factor of this loss in the total loss.
        loss_name: The key of this loss in the log. Defaults to ``"loss_bce"``.
    """

    default_loss_name = "loss_bce"

    def compute_image_losses(self, logits: Tensor, target: Tensor, weights: Tensor) -> Tensor:
        pixel_losses = F.binary_cross_entropy_with_logits(logits, target, reduction="none")
        return (weights * pixel_losses).sum(SPATIAL_DIMS) / weights.sum(SPATIAL_DIMS).clamp(min=1)
