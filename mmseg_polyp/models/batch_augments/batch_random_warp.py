"""Random affine transforms of a batch."""

import math

import torch
import torch.nn.functional as F
from mmseg.registry import MODELS
from torch import Tensor

from mmseg_polyp.utils.labels import IGNORE_INDEX, WEAK_POSITIVE_INDEX

from .base import BatchAugment, ClipRandom, get_pixel_centers


@MODELS.register_module()
class BatchRandomWarp(BatchAugment):
    """Flip, rotate, scale and translate in one resampling, with one geometry per clip.

    Args:
        prob: The probability of the rotation by ``degrees``, the scaling and the translation.
        degrees: The maximum rotation in either direction.
        scale: The range of the log-uniform magnification.
        shift: The maximum translation, as a fraction of the image size.
        flip_prob: The probability of a horizontal flip, independent of ``prob``.
        quarter_turns: Also rotate by a random multiple of 90 degrees, independent of ``prob``.
        reflect_prob: The probability that the area outside the image mirrors the image.
            Otherwise it is black.
        fill: The label of the black area, in a frame that has a mask.
    """

    def __init__(
        self,
        prob: float = 1.0,
        degrees: float = 0.0,
        scale: tuple[float, float] = (1.0, 1.0),
        shift: float = 0.0,
        flip_prob: float = 0.0,
        quarter_turns: bool = False,
        reflect_prob: float = 0.0,
        fill: int = IGNORE_INDEX,
    ):
        super().__init__()
        self.prob = prob
        self.max_angle = math.radians(degrees)
        self.log_scale_range = math.log(scale[0]), math.log(scale[1])
        self.shift = shift
        self.flip_prob = flip_prob
        self.quarter_turns = quarter_turns
        self.reflect_prob = reflect_prob
        self.fill = fill

    def forward(self, images: Tensor, labels: Tensor, random: ClipRandom) -> tuple[Tensor, Tensor]:
        grid = self._draw_grid(images, random)
        images = F.grid_sample(images, grid, "bilinear", "reflection", align_corners=False)
        warped_labels = F.grid_sample(
            labels.float(), grid, "nearest", "reflection", align_corners=False
        ).to(labels.dtype)
        is_black = (grid.abs().amax(3) > 1)[:, None] & ~random.draw_flags(self.reflect_prob)
        is_filled = is_black & (warped_labels < WEAK_POSITIVE_INDEX)
        return images.masked_fill(is_black, 0), warped_labels.masked_fill(is_filled, self.fill)

    def _draw_grid(self, images: Tensor, random: ClipRandom) -> Tensor:
        """Return the (B, H, W, 2) source coordinates of each output pixel."""
        height, width = images.shape[2:]
        is_active = random.draw_flags(self.prob)
        angle = random.draw_uniform(-self.max_angle, self.max_angle).where(is_active, 0)
        if self.quarter_turns:
            angle = angle + random.draw_uniform(0, 4).floor() * math.pi / 2
        scale = random.draw_uniform(*self.log_scale_range).where(is_active, 0).exp()
        shift = random.draw_uniform(-2 * self.shift, 2 * self.shift, (1, 1, 2)).where(is_active, 0)

        # Rotate in pixel units, so that a non-square image is not sheared.
        x = get_pixel_centers(width, images.device)[:, None] * width / scale
        y = get_pixel_centers(height, images.device)[:, None, None] * height / scale
        x = torch.where(random.draw_flags(self.flip_prob), -x, x)
        source_x = (angle.cos() * x - angle.sin() * y) / width
        source_y = (angle.sin() * x + angle.cos() * y) / height
        return torch.cat([source_x, source_y], dim=3) + shift
