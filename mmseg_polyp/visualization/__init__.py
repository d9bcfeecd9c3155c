"""Overlays, heat maps, contact sheets and HTML reports.

Exports are lazy, because heat maps need torch and mmseg, and the other modules do not.
"""

from mmseg_polyp.utils.lazy_imports import create_lazy_getattr

_EXPORTS = {
    "create_thumbnail": ".drawing",
    "draw_contact_sheet": ".contact_sheet",
    "draw_error_map": ".drawing",
    "draw_heatmap": ".drawing",
    "draw_heatmaps": ".heatmaps",
    "draw_image_grid": ".drawing",
    "draw_label": ".drawing",
    "draw_mask": ".drawing",
    "write_comparison_report": ".comparison_report",
    "write_prediction_report": ".prediction_report",
}
__all__ = list(_EXPORTS)
__getattr__ = create_lazy_getattr(__name__, _EXPORTS)
