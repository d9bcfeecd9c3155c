"""The table of scores by attribute."""

from collections.abc import Sequence
from itertools import product
from typing import TYPE_CHECKING

from mmseg_polyp.errors import PolypError

from ..functional.attributes import COMPUTED_ATTRIBUTES
from ..method_scores import Measurement
from ..tables import Table
from .method_columns import build_method_columns_table

if TYPE_CHECKING:
    from ..comparison import Comparison

ALL_FRAMES_LABEL = "all"


def build_attributes_table(comparison: Comparison, metrics: Sequence[str]) -> Table:
    """Build a row for each subset, attribute and metric, and a column for each method."""
    row_labels = {}
    for subset_name in comparison.subset_names:
        results = comparison.get_results(subset_name)
        for attribute, metric in product(
            [None, *_list_attributes(comparison, subset_name)], metrics
        ):
            row_labels[Measurement(subset_name, metric, attribute)] = [
                comparison.get_display_name(subset_name),
                comparison.get_display_name(attribute) if attribute else ALL_FRAMES_LABEL,
                str(max(result.count_patients(attribute) for result in results)),
                str(max(result.count_scored_frames(attribute) for result in results)),
                comparison.get_display_name(metric),
            ]
    label_headers = ["set", "attribute", "patients", "frames", "metric"]
    table = build_method_columns_table(comparison, label_headers, row_labels)
    attributes = {measurement.attribute for measurement in row_labels}
    labels = [
        comparison.get_display_name(name) for name in COMPUTED_ATTRIBUTES if name in attributes
    ]
    if not labels:
        return table
    footnote = f"Computed from the masks, not taken from a publisher's list: {', '.join(labels)}."
    return table._replace(footnotes=[*table.footnotes, footnote])


def _list_attributes(comparison: Comparison, subset_name: str) -> list[str]:
    attributes = []
    for method in comparison.get_methods(subset_name):
        result = method.results[subset_name]
        if not result.has_geometry:
            raise PolypError(
                f"the results of {method.name} on {subset_name} store no mask geometry or tags, "
                "as in formats 1 and 2: run `test` or `score` again for scores by attribute"
            )
        attributes += [name for name in result.attribute_masks if result.count_scored_frames(name)]
    return list(dict.fromkeys(attributes))
