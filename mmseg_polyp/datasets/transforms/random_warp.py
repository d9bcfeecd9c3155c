"""The transform that applies a random affine warp."""

import cv2
import numpy as np
from mmseg.registry import TRANSFORMS
from numpy.random import Generator

from mmseg_polyp.utils.labels import IGNORE_INDEX

from .base_random_transform import BaseRandomTransform, ImageAndMask


@TRANSFORMS.register_module()
class RandomWarp(BaseRandomTransform):
    """Rotate, scale and translate in one resampling. Pixels from outside the image are black.

    Required Keys:

    - img
    - gt_seg_map

    Modified Keys:

    - img
    - gt_seg_map

    Args:
        prob: The probability of applying the transform.
        degrees: The maximum rotation in either direction.
        scale: The (minimum, maximum) scale factor.
        shift: The maximum translation, as a fraction of the width and of the height.
        fill: The label of the pixels from outside the image. Defaults to the ignore index.
    """

    def __init__(
        self,
        prob: float = 1.0,
        degrees: float = 0,
        scale: tuple[float, float] = (1, 1),
        shift: float = 0,
        fill: int = IGNORE_INDEX,
    ):
        super().__init__(prob)
        self.degrees = degrees
        self.scale = scale
        self.shift = shift
        self.fill = fill

    def augment_pair(self, image: np.ndarray, mask: np.ndarray, rng: Generator) -> ImageAndMask:
        size = np.array(mask.shape[::-1])
        min_scale, max_scale = self.scale
        angle = rng.uniform(-self.degrees, self.degrees)
        scale = rng.uniform(min_scale, max_scale)
        matrix = cv2.getRotationMatrix2D(((size - 1) / 2).tolist(), angle, scale)
        matrix[:, 2] += rng.uniform(-self.shift, self.shift, 2) * size
        warped_image = cv2.warpAffine(image, matrix, size.tolist())
        warped_mask = cv2.warpAffine(
            mask, matrix, size.tolist(), flags=cv2.INTER_NEAREST, borderValue=self.fill
        )
        return warped_image, warped_mask
