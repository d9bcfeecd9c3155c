"""Segmentation metrics, evaluation protocols, results files and comparison tables.

Only ``metrics`` imports torch or OpenMMLab code, so the exports are lazy.
"""

from typing import TYPE_CHECKING

from mmseg_polyp.utils.lazy_imports import create_lazy_getattr

if TYPE_CHECKING:
    from .comparison import Comparison, compare_runs
    from .events import compute_event_scores
    from .metrics import PolypMetric
    from .protocols import FrameResult, SubsetResult
    from .provenance import ResultsProvenance
    from .results import read_results
    from .scoring import score_directories

__all__ = [
    "Comparison",
    "FrameResult",
    "PolypMetric",
    "ResultsProvenance",
    "SubsetResult",
    "compare_runs",
    "compute_event_scores",
    "read_results",
    "score_directories",
]

__getattr__ = create_lazy_getattr(
    __name__,
    {
        "Comparison": ".comparison",
        "FrameResult": ".protocols",
        "PolypMetric": ".metrics",
        "ResultsProvenance": ".provenance",
        "SubsetResult": ".protocols",
        "compare_runs": ".comparison",
        "compute_event_scores": ".events",
        "read_results": ".results",
        "score_directories": ".scoring",
    },
)
