"""Recognize dataset layouts in a directory tree.

``scanner`` has the general rules. The conventions of each published dataset are in a module named
after it, such as ``sun_seg``.
"""

from mmseg_polyp.utils.lazy_imports import create_lazy_getattr

_EXPORTS = {
    "ClipClassifier": ".clip_classifier",
    "LayoutHints": ".hints",
    "LayoutScanner": ".scanner",
    "PathContext": ".path_context",
}
__all__ = list(_EXPORTS)
__getattr__ = create_lazy_getattr(__name__, _EXPORTS)
