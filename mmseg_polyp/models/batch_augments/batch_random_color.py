"""Random color transforms of a batch."""

import torch
from mmseg.registry import MODELS
from torch import Tensor

from ..utils import resize_bilinear
from .base import BatchAugment, ClipRandom

SMALL_HUE_ANGLE = 0.15
LARGE_HUE_ANGLE = 1.35
# A tint scales the weakest channel by as little as exp(-1.4) = 0.25.
MIN_TINT_LOG_GAIN = -1.4


@MODELS.register_module()
class BatchRandomColor(BatchAugment):
    """Vary gamma, white balance, saturation, hue and lighting, with one setting per clip.

    Args:
        prob: The probability of these variations.
        large_hue_prob: The probability that the hue rotates by up to 77 degrees instead of 9, as
            in narrow-band imaging.
        grayscale_prob: The probability of removing all color, independent of ``prob``.
        tint_prob: The probability of a strong tint, independent of ``prob``.
    """

    def __init__(
        self,
        prob: float = 0.85,
        large_hue_prob: float = 0.125,
        grayscale_prob: float = 0.06,
        tint_prob: float = 0.06,
    ):
        super().__init__()
        self.prob = prob
        self.large_hue_prob = large_hue_prob
        self.grayscale_prob = grayscale_prob
        self.tint_prob = tint_prob

    def forward(self, images: Tensor, labels: Tensor, random: ClipRandom) -> tuple[Tensor, Tensor]:
        is_active = random.draw_flags(self.prob)
        images = images.clamp(min=0) ** random.draw_uniform(-0.4, 0.4).where(is_active, 0).exp()

        max_hue_angle = torch.where(
            random.draw_flags(self.large_hue_prob), LARGE_HUE_ANGLE, SMALL_HUE_ANGLE
        )
        hue_angle = (max_hue_angle * random.draw_uniform(-1, 1)).where(is_active, 0)
        saturation = random.draw_uniform(0.45, 1.45).where(is_active, 1)
        saturation = saturation.masked_fill(random.draw_flags(self.grayscale_prob), 0)
        # Rodrigues' formula for a rotation about the gray axis of the RGB cube.
        gray = images.mean(1, keepdim=True)
        cross_product = (images.roll(1, 1) - images.roll(-1, 1)) / 3**0.5
        chroma = hue_angle.cos() * (images - gray) + hue_angle.sin() * cross_product
        images = gray + saturation * chroma

        # Exposure, white balance, and a smooth lighting field on a 3 x 3 grid.
        log_gain = (
            random.draw_uniform(-0.3, 0.25)
            + random.draw_uniform(-0.16, 0.16, (3, 1, 1))
            + random.draw_uniform(-0.25, 0.25, (1, 3, 3))
        ).where(is_active, 0)
        log_tint = random.draw_uniform(1.5 * MIN_TINT_LOG_GAIN, 0, (3, 1, 1))
        log_tint = (log_tint - log_tint.amax(1, keepdim=True)).clamp(min=MIN_TINT_LOG_GAIN)
        log_gain = log_gain + log_tint.where(random.draw_flags(self.tint_prob), 0)
        gain = resize_bilinear(log_gain.exp(), images.shape[2:])
        return (images * gain).clamp(0, 1), labels
