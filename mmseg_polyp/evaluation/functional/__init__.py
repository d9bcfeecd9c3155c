"""Metrics and statistics as functions of NumPy arrays, with no torch and no file access."""

from .frame_metrics import (
    ALL_METRICS,
    DEPLOYED_METRICS,
    LOWER_IS_BETTER,
    PUBLISHED_METRICS,
    FrameMetrics,
    compute_frame_metrics,
    reduce_curves,
)

__all__ = [
    "ALL_METRICS",
    "DEPLOYED_METRICS",
    "LOWER_IS_BETTER",
    "PUBLISHED_METRICS",
    "FrameMetrics",
    "compute_frame_metrics",
    "reduce_curves",
]
