"""Random scope-guide boxes for a batch."""

import torch
from mmseg.registry import MODELS
from torch import Tensor

from .base import BatchAugment, ClipRandom, get_pixel_centers

# The range of the red, green and blue values of a scope guide's background.
GUIDE_COLOR_RANGES = ((0.0, 0.2), (0.45, 0.65), (0.4, 0.6))
BLACK_PROB = 0.3
SIDE_FRACTION_RANGE = (0.2, 0.36)


@MODELS.register_module()
class BatchRandomCornerBox(BatchAugment):
    """Cover a corner with a green or black box, like the position guide of some endoscopes.

    Drawing it on frames of every source keeps a model from using it to infer their labels. A
    frame gets no box where that would cover any pixel not labeled as background.

    Args:
        prob: The probability of a box.
    """

    def __init__(self, prob: float = 0.12):
        super().__init__()
        self.prob = prob

    def forward(self, images: Tensor, labels: Tensor, random: ClipRandom) -> tuple[Tensor, Tensor]:
        height, width = images.shape[2:]
        in_columns = _draw_edge_band(get_pixel_centers(width, images.device), random)
        in_rows = _draw_edge_band(get_pixel_centers(height, images.device)[:, None], random)
        in_box = in_columns & in_rows & random.draw_flags(self.prob)
        covers_foreground = (in_box & (labels != 0)).any((1, 2, 3), keepdim=True)
        color = torch.cat([random.draw_uniform(low, high) for low, high in GUIDE_COLOR_RANGES], 1)
        color = color.masked_fill(random.draw_flags(BLACK_PROB), 0)
        return torch.where(in_box & ~covers_foreground, color, images), labels


def _draw_edge_band(coordinates: Tensor, random: ClipRandom) -> Tensor:
    """Select the ``coordinates``, in [-1, 1], in a band at a random one of the axis's ends."""
    coordinates = torch.where(random.draw_flags(0.5), -coordinates, coordinates)
    return coordinates > 1 - 2 * random.draw_uniform(*SIDE_FRACTION_RANGE)
