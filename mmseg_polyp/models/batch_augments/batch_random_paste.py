"""Copy-paste augmentation within a batch."""

import torch
import torch.nn.functional as F
from mmseg.registry import MODELS
from torch import Tensor

from mmseg_polyp.utils.labels import WEAK_POSITIVE_INDEX

from ..utils import resize_bilinear
from .base import BatchAugment, ClipRandom

MAX_AREA_FRACTION = 0.3


@MODELS.register_module()
class BatchRandomPaste(BatchAugment):
    """Blend the polyp region of another image of the batch into a still image, with its labels.

    Images without a mask neither give nor receive a region, and clips receive none.

    Args:
        prob: The probability of pasting.
        decoy_prob: The probability that the region has the shape of a third image's polyp. It
            then usually holds normal tissue, so that a blended border does not imply a polyp.
    """

    def __init__(self, prob: float = 0.3, decoy_prob: float = 0.4):
        super().__init__()
        self.prob = prob
        self.decoy_prob = decoy_prob

    def forward(self, images: Tensor, labels: Tensor, random: ClipRandom) -> tuple[Tensor, Tensor]:
        source_images, source_labels = images.roll(1, 0), labels.roll(1, 0)
        region_labels = torch.where(
            random.draw_flags(self.decoy_prob), labels.roll(2, 0), source_labels
        )
        alpha = _dilate_and_feather((region_labels == 1).float())
        has_mask = (labels < WEAK_POSITIVE_INDEX).any((1, 2, 3), keepdim=True)
        is_pasted = (
            random.draw_flags(self.prob)
            & random.is_still[:, None, None, None]
            & has_mask
            & has_mask.roll(1, 0)
            & (alpha.mean((1, 2, 3), keepdim=True) < MAX_AREA_FRACTION)
        )
        alpha = alpha.where(is_pasted, 0)

        # Match the mean color of the two images along the border of the region.
        border = alpha * (1 - alpha)
        target_color = (images * border).sum((2, 3), keepdim=True) + 1
        source_color = (source_images * border).sum((2, 3), keepdim=True) + 1
        source_images = (source_images * (target_color / source_color).clamp(0.5, 2)).clamp(max=1)
        labels = torch.where(alpha > 0.5, source_labels, labels)
        return torch.lerp(images, source_images, alpha), labels


def _dilate_and_feather(masks: Tensor) -> Tensor:
    """Dilate (B, 1, H, W) ``masks`` by 12 pixels and blur them, at a quarter of the resolution."""
    alpha = F.max_pool2d(F.avg_pool2d(masks, 4), 7, stride=1, padding=3)
    for kernel_size in (5, 3):
        alpha = F.avg_pool2d(alpha, kernel_size, stride=1, padding=kernel_size // 2)
    return resize_bilinear(alpha, masks.shape[2:])
