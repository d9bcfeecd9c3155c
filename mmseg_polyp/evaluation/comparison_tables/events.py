"""The table of event metrics."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ..events import EVENT_METRICS
from ..method_scores import Measurement
from ..tables import Table
from .method_columns import build_method_columns_table

if TYPE_CHECKING:
    from ..comparison import Comparison


def build_events_table(comparison: Comparison, subset_names: Sequence[str]) -> Table:
    """Build a row for each subset and event metric, and a column for each method."""
    row_labels = {
        Measurement(subset_name, metric): list(
            map(comparison.get_display_name, (subset_name, metric))
        )
        for subset_name in subset_names
        for metric in EVENT_METRICS
    }
    return build_method_columns_table(comparison, ["set", "metric"], row_labels)
