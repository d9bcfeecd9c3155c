"""The transform that approximates ``SmoothResize`` with OpenCV."""

from mmseg.registry import TRANSFORMS

from mmseg_polyp.utils.resizing import resize_image_fast

from .smooth_resize import SmoothResize


@TRANSFORMS.register_module()
class QuickResize(SmoothResize):
    """Resize with an OpenCV approximation of the antialiasing of :class:`SmoothResize`.

    In a process that has not imported torch, it is several times as fast on an HD frame.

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

    resize_image = staticmethod(resize_image_fast)
