"""The base class of the augmentations, all of which preserve the size of the image."""

import cv2
import numpy as np
from mmcv.transforms import BaseTransform
from numpy.random import Generator

from mmseg_polyp.utils.resizing import resize_image

type ImageAndMask = tuple[np.ndarray, np.ndarray]


class BaseRandomTransform(BaseTransform):
    """Augment ``img`` and ``gt_seg_map`` at random. A subclass implements :meth:`augment_pair`.

    Args:
        prob: The probability of applying the augmentation.
    """

    def __init__(self, prob: float = 1.0):
        self.prob = prob

    def transform(self, results: dict) -> dict:
        rng = np.random.default_rng(np.random.randint(2**31))
        if rng.random() < self.prob:
            image = np.ascontiguousarray(results["img"])
            mask = np.ascontiguousarray(results["gt_seg_map"])
            results["img"], results["gt_seg_map"] = self.augment_pair(image, mask, rng)
        return results

    def augment_pair(self, image: np.ndarray, mask: np.ndarray, rng: Generator) -> ImageAndMask:
        """Return the augmented (H, W, 3) BGR ``image`` and (H, W) ``mask``, using ``rng``."""
        raise NotImplementedError


def crop_and_resize(
    image: np.ndarray, mask: np.ndarray, crop_slices: tuple[slice, slice]
) -> ImageAndMask:
    """Crop ``image`` and ``mask`` to (rows, columns), and resize both to their original size."""
    size = mask.shape[::-1]
    resized_mask = cv2.resize(mask[crop_slices], size, interpolation=cv2.INTER_NEAREST_EXACT)
    return resize_image(image[crop_slices], size), resized_mask
