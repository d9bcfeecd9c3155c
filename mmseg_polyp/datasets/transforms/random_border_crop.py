"""The transform that crops a random border."""

import numpy as np
from mmseg.registry import TRANSFORMS
from numpy.random import Generator

from .base_random_transform import BaseRandomTransform, ImageAndMask, crop_and_resize


@TRANSFORMS.register_module()
class RandomBorderCrop(BaseRandomTransform):
    """Crop a random border, and resize to the original size.

    Required Keys:

    - img
    - gt_seg_map

    Modified Keys:

    - img
    - gt_seg_map

    Args:
        prob: The probability of applying the transform.
        border: The maximum number of pixels to remove from the width, and from the height.
        centered: Remove equally much from opposite sides.
    """

    def __init__(self, prob: float = 1.0, border: int = 20, centered: bool = False):
        super().__init__(prob)
        self.border = border
        self.centered = centered

    def augment_pair(self, image: np.ndarray, mask: np.ndarray, rng: Generator) -> ImageAndMask:
        size_reduction = rng.integers(self.border + 1, size=2)
        top, left = size_reduction // 2 if self.centered else rng.integers(size_reduction + 1)
        height, width = mask.shape - size_reduction
        return crop_and_resize(image, mask, np.s_[top : top + height, left : left + width])
