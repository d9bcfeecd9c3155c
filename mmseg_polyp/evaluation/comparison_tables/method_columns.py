"""The layout with a row for each measurement and a column for each method."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from ..method_scores import Measurement, score_methods
from ..tables import Table
from .cells import format_exact_summary, format_summary_cells
from .footnotes import describe_subsets, describe_summary_cells

if TYPE_CHECKING:
    from ..comparison import Comparison


def build_method_columns_table(
    comparison: Comparison,
    label_headers: Sequence[str],
    row_labels: Mapping[Measurement, Sequence[str]],
) -> Table:
    """Score each method on the keys of ``row_labels``.

    Args:
        comparison: The methods.
        label_headers: The headers of the leading columns.
        row_labels: The cells of those columns for each measurement.
    """
    grid = score_methods(comparison.methods, list(row_labels), comparison.baseline)
    header, csv_header = list(label_headers), list(label_headers)
    for method in comparison.methods:
        label = comparison.get_method_label(method)
        header.append(label)
        csv_header += [label, f"{label} sd"]
    rows, csv_rows = [header], [csv_header]
    for measurement, scores in grid.items():
        row, csv_row = list(row_labels[measurement]), list(row_labels[measurement])
        cells = format_summary_cells(scores, measurement.metric)
        for method in comparison.methods:
            row.append(cells.get(method.name, "-"))
            csv_row += format_exact_summary(scores.get(method.name))
        rows.append(row)
        csv_rows.append(csv_row)
    footnotes = describe_subsets(comparison, grid) + describe_summary_cells(comparison, grid)
    return Table(rows, csv_rows, footnotes=footnotes)
