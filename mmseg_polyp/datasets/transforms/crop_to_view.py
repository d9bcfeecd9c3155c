"""The transform that crops a screen capture to the endoscope's field of view."""

import numpy as np
from mmcv.transforms import BaseTransform
from mmseg.registry import TRANSFORMS

from mmseg_polyp.field_of_view.field_of_view import detect_field_of_view


@TRANSFORMS.register_module()
class CropToView(BaseTransform):
    """Crop a screen capture to the endoscope's field of view, as ``predict`` does.

    ``PolypDataset`` detects the views of a clip in temporal order, and ``MaskHook`` maps a test's
    output back to the full frame. An input with neither ``labelled`` nor ``gt_seg_map``, as in
    mmseg's inferencer, is not cropped, because nothing would map its output back.

    Required Keys:

    - img
    - labelled or gt_seg_map (optional)
    - seg_fields (optional)
    - view (optional; detected from img if absent)

    Modified Keys:

    - img
    - img_shape
    - each key in seg_fields

    Added Keys:

    - view
    """

    def transform(self, results: dict) -> dict:
        if "labelled" not in results and "gt_seg_map" not in results:
            return results
        view = results.get("view")
        if view is None:
            view = detect_field_of_view(results["img"][..., ::-1].astype(np.uint8))
        for key in ("img", *results.get("seg_fields", [])):
            results[key] = view.crop(results[key])
        results.update(view=view, img_shape=results["img"].shape[:2])
        return results
