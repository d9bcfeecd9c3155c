"""The transform that applies a random color distortion."""

import cv2
import numpy as np
from mmseg.registry import TRANSFORMS
from numpy.random import Generator

from .base_random_transform import BaseRandomTransform, ImageAndMask


@TRANSFORMS.register_module()
class RandomColour(BaseRandomTransform):
    """Vary gamma, exposure, white balance and saturation, which differ between endoscope vendors.

    Required Keys:

    - img
    - gt_seg_map

    Modified Keys:

    - img

    Args:
        prob: The probability of applying the transform.
        strength: A factor on the range of every distortion. 0 leaves the image unchanged.
    """

    def __init__(self, prob: float = 1.0, strength: float = 1.0):
        super().__init__(prob)
        self.strength = strength

    def augment_pair(self, image: np.ndarray, mask: np.ndarray, rng: Generator) -> ImageAndMask:
        gamma = np.exp(self.strength * rng.uniform(-0.35, 0.35))
        saturation = 1 + self.strength * rng.uniform(-0.5, 0.4)
        log_exposure = rng.uniform(-0.3, 0.25)
        log_white_balance = rng.uniform(-0.18, 0.18, 3)
        channel_gains = np.exp(self.strength * (log_exposure + log_white_balance))
        gamma_table = np.rint(255 * np.linspace(0, 1, 256) ** gamma).astype(np.uint8)
        color_matrix = channel_gains[:, None] * (saturation * np.eye(3) + (1 - saturation) / 3)
        return cv2.transform(cv2.LUT(image, gamma_table), color_matrix), mask
