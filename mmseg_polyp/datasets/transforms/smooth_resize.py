"""The transform that resizes with antialiasing."""

from collections.abc import Sequence

from mmcv.transforms import BaseTransform
from mmseg.registry import TRANSFORMS

from mmseg_polyp.utils.resizing import resize_image, resize_labels


@TRANSFORMS.register_module()
class SmoothResize(BaseTransform):
    """Resize bilinearly, with antialiasing when downsampling, as the papers' code does.

    Required Keys:

    - img
    - seg_fields (optional)

    Modified Keys:

    - img
    - img_shape
    - each key in seg_fields

    Args:
        size: The output (width, height).
    """

    resize_image = staticmethod(resize_image)

    def __init__(self, size: Sequence[int]):
        self.size = size

    def transform(self, results: dict) -> dict:
        results["img"] = self.resize_image(results["img"], self.size)
        results["img_shape"] = results["img"].shape[:2]
        for key in results.get("seg_fields", []):
            results[key] = resize_labels(results[key], self.size)
        return results
