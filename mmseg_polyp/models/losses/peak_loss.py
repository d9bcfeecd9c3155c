"""A loss on the maximum logit inside the target and the maximum logit outside it."""

import torch.nn.functional as F
from mmseg.registry import MODELS
from torch import Tensor

from .binary_loss import SPATIAL_DIMS, BinaryLoss, compute_local_mean

MASKED_LOGIT = -1e4


@MODELS.register_module()
class PolypPeakLoss(BinaryLoss):
    """Cross-entropy of two pixels: the maximum in the target, and the maximum far from it.

    "Far" is more than 15 pixels. A mean over pixels is insensitive to a small false positive
    component, although one pixel causes a false alarm. This loss trains the maximum of a
    component, which the tracker thresholds, as the score that the component is a polyp.

    Args:
        boundary_weight: Has no effect on this loss, which reads only whether a pixel is ignored.
        loss_weight: The factor of this loss in the total loss.
        loss_name: The key of this loss in the log. Defaults to ``"loss_peak"``.
    """

    default_loss_name = "loss_peak"

    def compute_image_losses(self, logits: Tensor, target: Tensor, weights: Tensor) -> Tensor:
        is_valid = weights > 0
        is_foreground = is_valid & (target > 0)
        is_far_background = is_valid & (compute_local_mean(target) == 0)
        foreground_peak = logits.masked_fill(~is_foreground, MASKED_LOGIT).amax(SPATIAL_DIMS)
        background_peak = logits.masked_fill(~is_far_background, MASKED_LOGIT).amax(SPATIAL_DIMS)
        foreground_loss = F.softplus(-foreground_peak).where(is_foreground.any(SPATIAL_DIMS), 0)
        return foreground_loss + F.softplus(background_peak)
