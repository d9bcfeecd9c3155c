"""The transform that loads a binary mask."""

from pathlib import Path

import numpy as np
from mmcv.transforms import BaseTransform
from mmseg.registry import TRANSFORMS

from mmseg_polyp.errors import DatasetError
from mmseg_polyp.fileio.masks import read_mask
from mmseg_polyp.utils.labels import WEAK_POSITIVE_INDEX


@TRANSFORMS.register_module()
class LoadPolypMask(BaseTransform):
    """Load a mask as labels of 0 and 1, unless ``gt_seg_map`` is already present.

    mmseg's loader would interpret the foreground value 255 as the ignore index.

    Required Keys:

    - img_path
    - ori_shape
    - seg_map_path (None gives a mask of zeros)
    - weak_positive (optional; if True, a missing mask is filled with ``WEAK_POSITIVE_INDEX``)

    Added Keys:

    - gt_seg_map
    - seg_fields
    """

    def transform(self, results: dict) -> dict:
        mask_path = results["seg_map_path"]
        image_shape = results["ori_shape"]
        if "gt_seg_map" not in results:
            if mask_path:
                results["gt_seg_map"] = read_mask(Path(mask_path))
            elif results.get("weak_positive"):
                # PolypFreeCrop would treat a mask of zeros as background, and crop the polyp away.
                results["gt_seg_map"] = np.full(image_shape, WEAK_POSITIVE_INDEX, np.uint8)
            else:
                results["gt_seg_map"] = np.zeros(image_shape, np.uint8)
        mask_shape = results["gt_seg_map"].shape
        if mask_shape != image_shape:
            raise DatasetError(
                f"{mask_path}: expected the shape {image_shape} of {results['img_path']}, "
                f"got {mask_shape}"
            )
        results["seg_fields"] = ["gt_seg_map"]
        return results
