"""The table of methods by datasets, as in a paper."""

import logging
from collections.abc import Sequence
from math import isnan, nan
from statistics import median
from typing import TYPE_CHECKING, NamedTuple

from ..method_scores import Measurement, score_methods
from ..methods import Method
from ..published import find_published_scores
from ..tables import Table, format_score
from .cells import format_exact, format_exact_summary, format_summary_cells
from .footnotes import describe_subsets, describe_summary_cells

if TYPE_CHECKING:
    from ..comparison import Comparison

logger = logging.getLogger("mmseg_polyp")


class CostColumn(NamedTuple):
    """A field of ``ModelCost``, which is shown under ``header`` in multiples of ``unit``."""

    field_name: str
    header: str
    unit: float
    digits: int


COST_COLUMNS = {
    "parameters": CostColumn("parameter_count", "parameters (M)", unit=1e6, digits=2),
    "multiply_adds": CostColumn("multiply_add_count", "multiply-adds (G)", unit=1e9, digits=2),
    "frames_per_second": CostColumn("frames_per_second", "frames/s", unit=1, digits=1),
}


def build_datasets_table(
    comparison: Comparison,
    metrics: Sequence[str],
    costs: Sequence[str] = (),
    include_published: bool = False,
) -> Table:
    """Build a row for each method, and a column for each of ``costs`` and each subset's metrics."""
    measurements = [
        Measurement(name, metric) for name in comparison.subset_names for metric in metrics
    ]
    grid = score_methods(comparison.methods, measurements, comparison.baseline)
    published = _find_published_values(comparison) if include_published else {}

    rows = {label: [label, *["-"] * len(costs)] for label in published}
    csv_rows = {label: row.copy() for label, row in rows.items()}
    for method in comparison.methods:
        label = comparison.get_method_label(method)
        rows[method.name], csv_rows[method.name] = [label], [label]
        for cost in costs:
            column = COST_COLUMNS[cost]
            value = _compute_cost(method, cost)
            rows[method.name].append(format_score(value / column.unit, column.digits))
            csv_rows[method.name].append(format_exact(value).removesuffix(".0"))
    header = ["method"]
    header += [comparison.display_names.get(cost, COST_COLUMNS[cost].header) for cost in costs]
    csv_header = ["method", *costs]
    column_groups = [""] * len(header)

    for measurement, scores in grid.items():
        values = {label: row.get(measurement, nan) for label, row in published.items()}
        cells = format_summary_cells(scores, measurement.metric, values)
        for name, row in rows.items():
            row.append(cells.get(name, "-"))
            if name in values:
                csv_rows[name] += [format_exact(values[name]), "-"]
            else:
                csv_rows[name] += format_exact_summary(scores.get(name))
        column_groups.append(comparison.get_display_name(measurement.subset_name))
        header.append(comparison.get_display_name(measurement.metric))
        csv_header += [f"{column_groups[-1]}/{header[-1]}", f"{column_groups[-1]}/{header[-1]} sd"]

    footnotes = describe_subsets(comparison, grid) + describe_summary_cells(comparison, grid)
    devices = [cost.device for method in comparison.methods for cost in method.list_costs()]
    if "frames_per_second" in costs and devices:
        footnotes.append(
            f"Frames a second are those of the test loop, on {', '.join(dict.fromkeys(devices))}."
        )
    return Table(
        [header, *rows.values()], [csv_header, *csv_rows.values()], column_groups, footnotes
    )


def _compute_cost(method: Method, cost: str) -> float:
    """Return the median of ``cost`` over the runs that store it, or NaN."""
    values = [getattr(stored, COST_COLUMNS[cost].field_name) for stored in method.list_costs()]
    values = [value for value in values if value is not None and not isnan(value)]
    if not values:
        logger.warning(
            f"{method.name} has no {cost}: `test` stores costs since results format 3, and `score` "
            "has no model to measure"
        )
        return nan
    return float(median(values))


def _find_published_values(comparison: Comparison) -> dict[str, dict[Measurement, float]]:
    """Return the published scores on the compared subsets, by row label."""
    values: dict[str, dict[Measurement, float]] = {}
    for name in comparison.subset_names:
        result = comparison.get_results(name)[0]
        for published in find_published_scores(name, result.protocol, result.count_scored_frames()):
            row = values.setdefault(f"{published.method_name} (published)", {})
            row |= {Measurement(name, metric): value for metric, value in published.scores.items()}
    if not values:
        logger.warning("no set has the name, protocol and frame count of a published test set")
    return values
