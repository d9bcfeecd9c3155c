"""The transform that creates a negative sample from a region without polyps."""

import numpy as np
from mmcv.transforms.utils import cache_randomness
from mmseg.registry import TRANSFORMS
from numpy.random import Generator

from .base_random_transform import BaseRandomTransform, ImageAndMask, crop_and_resize

MAX_ATTEMPTS = 20
MIN_CROP_FRACTION = 0.35
MAX_CROP_FRACTION = 0.6


@TRANSFORMS.register_module()
class PolypFreeCrop(BaseRandomTransform):
    """Crop a background region and resize it to the original size, to reduce false positives.

    The crop has 35% to 60% of the width and height. If 20 attempts find no such region, the image
    is unchanged.

    Required Keys:

    - img
    - gt_seg_map

    Modified Keys:

    - img
    - gt_seg_map

    Args:
        prob: The probability of applying the transform.
    """

    def augment_pair(self, image: np.ndarray, mask: np.ndarray, rng: Generator) -> ImageAndMask:
        crop_slices = self.sample_crop(mask, rng)
        if crop_slices is None:
            return image, mask
        return crop_and_resize(image, mask, crop_slices)

    @cache_randomness
    def sample_crop(self, mask: np.ndarray, rng: Generator) -> tuple[slice, slice] | None:
        """Return the (rows, columns) of a background region. The frames of a clip share it."""
        for _ in range(MAX_ATTEMPTS):
            fraction = rng.uniform(MIN_CROP_FRACTION, MAX_CROP_FRACTION)
            crop_shape = np.ceil(fraction * np.array(mask.shape)).astype(int)
            top, left = rng.integers(mask.shape - crop_shape + 1)
            crop_slices = np.s_[top : top + crop_shape[0], left : left + crop_shape[1]]
            if not mask[crop_slices].any():
                return crop_slices
        return None
