"""The soft intersection-over-union loss."""

from mmseg.registry import MODELS
from torch import Tensor

from .binary_loss import SPATIAL_DIMS, BinaryLoss, compute_soft_overlap


@MODELS.register_module()
class PolypIoULoss(BinaryLoss):
    """One minus the soft IoU of each image. An empty prediction of an empty mask has loss 0.

    Args:
        boundary_weight: ``a`` in the pixel weight ``1 + a * |local_mean(target) - target|``.
            CMSA-Net's weighted IoU uses 5.
        loss_weight: The factor of this loss in the total loss.
        loss_name: The key of this loss in the log. Defaults to ``"loss_iou"``.
        skip_empty: Give an image whose mask is empty the loss 0. Otherwise one false pixel costs
            it half of the maximum loss, which makes a model miss polyps that it is unsure of.
    """

    default_loss_name = "loss_iou"

    def __init__(
        self,
        boundary_weight: float = 0.0,
        loss_weight: float = 1.0,
        loss_name: str | None = None,
        skip_empty: bool = False,
    ):
        super().__init__(boundary_weight, loss_weight, loss_name)
        self.skip_empty = skip_empty

    def compute_image_losses(self, logits: Tensor, target: Tensor, weights: Tensor) -> Tensor:
        intersection, area_sum = compute_soft_overlap(logits, target, weights)
        losses = 1 - (intersection + 1) / (area_sum - intersection + 1)
        if self.skip_empty:
            return losses.where(target.any(SPATIAL_DIMS), 0)
        return losses
