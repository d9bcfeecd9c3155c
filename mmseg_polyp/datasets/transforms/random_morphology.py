"""The transform that adds SSFormer's label noise."""

from collections.abc import Sequence

import cv2
import numpy as np
from mmseg.registry import TRANSFORMS
from numpy.random import Generator

from mmseg_polyp.utils.labels import IGNORE_INDEX

from .base_random_transform import BaseRandomTransform, ImageAndMask


@TRANSFORMS.register_module()
class RandomMorphology(BaseRandomTransform):
    """Dilate or erode the foreground with an elliptical kernel. Ignored pixels stay ignored.

    Required Keys:

    - img
    - gt_seg_map

    Modified Keys:

    - gt_seg_map

    Args:
        prob: The probability of applying the transform.
        widths: The kernel sizes to sample from, in pixels.
    """

    def __init__(self, prob: float = 2 / 3, widths: Sequence[int] = (2, 3, 4)):
        super().__init__(prob)
        self.widths = widths

    def augment_pair(self, image: np.ndarray, mask: np.ndarray, rng: Generator) -> ImageAndMask:
        kernel_size = int(rng.choice(self.widths))
        kernel = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (kernel_size, kernel_size))
        operation = cv2.dilate if rng.random() < 0.5 else cv2.erode
        foreground = operation((mask == 1).view(np.uint8), kernel)
        return image, np.where(mask == IGNORE_INDEX, mask, foreground)
