"""The transform that loads, resizes and caches an image and its mask."""

from collections.abc import Sequence

import numpy as np
from mmcv.transforms import BaseTransform, Compose
from mmseg.registry import TRANSFORMS

from .crop_to_view import CropToView
from .frame_cache import FrameCache
from .load_polyp_image import LoadPolypImage
from .load_polyp_mask import LoadPolypMask
from .smooth_resize import SmoothResize


@TRANSFORMS.register_module()
class LoadResizedPair(BaseTransform):
    """Apply ``LoadPolypImage``, ``LoadPolypMask`` and ``SmoothResize``, and cache the result.

    Required Keys:

    - img_path
    - seg_map_path
    - sample_idx (optional; nothing is cached without it)

    Added Keys:

    - img
    - gt_seg_map
    - seg_fields
    - img_shape
    - ori_shape (the shape after resizing)

    Args:
        size: The output (width, height).
        cache: The number of frames, from the start of the dataset, to keep in a temporary file
            that all workers and ranks of a machine share. A frame takes 4 bytes per pixel.
        view: Apply ``CropToView`` before resizing. Use this only in training.
    """

    def __init__(self, size: Sequence[int], cache: int = 0, view: bool = False):
        self.cache = FrameCache(size, capacity=cache, share_across_ranks=True)
        transforms: list = [LoadPolypImage(), LoadPolypMask()]
        if view:
            transforms.append(CropToView())
        transforms.append(SmoothResize(size))
        self.pipeline = Compose(transforms)

    def transform(self, results: dict) -> dict:
        if "img" in results or "sample_idx" not in results:
            image, mask = self._load_pair(results)
        else:
            image, mask = self._load_cached_pair(results)
        results.update(img=image, gt_seg_map=mask, seg_fields=["gt_seg_map"])
        results["img_shape"] = results["ori_shape"] = mask.shape
        return results

    def _load_pair(self, results: dict) -> tuple[np.ndarray, np.ndarray]:
        loaded = self.pipeline(dict(results))
        return loaded["img"], loaded["gt_seg_map"]

    def _load_cached_pair(self, results: dict) -> tuple[np.ndarray, np.ndarray]:
        index, image_path = results["sample_idx"], results["img_path"]
        cached_pair = self.cache.get(index, image_path)
        if cached_pair is not None:
            return cached_pair
        image, mask = self._load_pair(results)
        self.cache.put(index, image_path, image, mask)
        return image, mask
