"""Causal per-video processing: video state, the DMR rule, tracking and postprocessing.

Exports are lazy, because the postprocessor and the tracker must work without torch.
"""

from mmseg_polyp.utils.lazy_imports import create_lazy_getattr

_EXPORTS = {
    "CMAState": ".dmr",
    "FrameSegmentation": ".postprocessor",
    "Postprocessor": ".postprocessor",
    "Step": ".state",
    "StillRule": ".still_rule",
    "TrackIdAssigner": ".track_ids",
    "TrackRule": ".tracker",
    "Tracker": ".tracker",
    "VideoState": ".state",
}
__all__ = list(_EXPORTS)
__getattr__ = create_lazy_getattr(__name__, _EXPORTS)
