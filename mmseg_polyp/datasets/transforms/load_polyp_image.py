"""The transform that loads an image."""

from pathlib import Path

import cv2
import numpy as np
from mmcv.transforms import BaseTransform
from mmseg.registry import TRANSFORMS

from mmseg_polyp.fileio.images import read_image


@TRANSFORMS.register_module()
class LoadPolypImage(BaseTransform):
    """Load an image as an image viewer displays it, as (H, W, 3) BGR.

    mmseg's loader uses OpenCV, which reads the TIFF files of CVC-ClinicDB as grayscale.

    Required Keys:

    - img_path, unless img is present

    Modified Keys:

    - img (if present, and ``to_float32`` is set)

    Added Keys:

    - img
    - img_shape
    - ori_shape

    Args:
        to_float32: Convert the image from uint8 to float32.
    """

    def __init__(self, to_float32: bool = False):
        self.to_float32 = to_float32

    def transform(self, results: dict) -> dict:
        if "img" not in results:
            results["img"] = cv2.cvtColor(read_image(Path(results["img_path"])), cv2.COLOR_RGB2BGR)
        if self.to_float32:
            results["img"] = results["img"].astype(np.float32)
        results["img_shape"] = results["ori_shape"] = results["img"].shape[:2]
        return results
