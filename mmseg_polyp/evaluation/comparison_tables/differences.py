"""The table of paired differences from the baseline."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from mmseg_polyp.errors import PolypError

from ..method_scores import Measurement, score_methods
from ..tables import Table
from .cells import arrange_cells, create_difference_cells
from .footnotes import describe_correction, describe_subsets, describe_unresampled_metrics

if TYPE_CHECKING:
    from ..comparison import Comparison

COLUMN_HEADERS = {
    "subset": "set",
    "metric": "metric",
    "method": "method",
    "baseline": "baseline",
    "difference": "difference",
    "difference_interval": "95% interval",
    "p_value": "p",
    "adjusted_p_value": "p (Holm)",
    "coverage": "interval covers",
}


def build_differences_table(comparison: Comparison, metrics: Sequence[str]) -> Table:
    """Build a row for each subset, each of ``metrics`` and each method but the baseline."""
    measurements = [
        Measurement(name, metric) for name in comparison.subset_names for metric in metrics
    ]
    grid = score_methods(comparison.methods, measurements, comparison.baseline)
    records = []
    for measurement, scores in grid.items():
        for score in scores.values():
            if score.baseline is None:
                continue
            labels = {
                "subset": comparison.get_display_name(measurement.subset_name),
                "metric": comparison.get_display_name(measurement.metric),
                "method": comparison.get_method_label(score.method),
                "baseline": comparison.get_method_label(score.baseline),
                "coverage": "" if score.mismatch else score.coverage,
            }
            records.append(labels | create_difference_cells(score))
    if not records:
        raise PolypError(
            "differences require two methods that were tested on the same set, got "
            + ", ".join(method.name for method in comparison.methods)
        )
    correction = describe_correction(score for scores in grid.values() for score in scores.values())
    return Table(
        rows=arrange_cells(COLUMN_HEADERS, records),
        csv_rows=arrange_cells(COLUMN_HEADERS, records, is_csv=True),
        footnotes=[
            *describe_subsets(comparison, grid),
            f"p (Holm) has {correction}. The intervals are not corrected.",
            *describe_unresampled_metrics(comparison, grid),
        ],
    )
