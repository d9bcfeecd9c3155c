"""The table with a row for each subset and method, and intervals for one metric."""

from math import nan
from typing import TYPE_CHECKING

from ..method_scores import Measurement, MethodScore, score_methods
from ..published import PublishedScores, find_published_scores
from ..tables import Table
from .cells import (
    Cell,
    arrange_cells,
    create_difference_cells,
    create_interval_cell,
    create_number_cell,
)
from .footnotes import describe_unresampled_metrics

if TYPE_CHECKING:
    from ..comparison import Comparison

# These get a column without an interval.
SECONDARY_METRICS = (
    "mean_dice",
    "mean_iou",
    "s_measure",
    "weighted_f_measure",
    "mae",
    "dice",
    "false_alarm_rate",
)
# Maps each column key to its header. The primary metric's name is the header of `score`.
COLUMN_HEADERS = {
    "subset": "set",
    "split": "split",
    "protocol": "protocol",
    "frame_count": "frames",
    "method": "run",
    "run_count": "runs",
    "score": "",
    "standard_deviation": "sd",
    "score_interval": "95% interval",
    "difference": "difference",
    "difference_interval": "95% interval",
    "p_value": "p",
    "adjusted_p_value": "p (Holm)",
    "coverage": "interval covers",
}
# CSV has these columns last, because programs read the others by index.
TRAILING_CSV_COLUMNS = ("split", "p_value", "adjusted_p_value", "coverage")


def build_details_table(comparison: Comparison) -> Table:
    """Build the table, with the published scores of each subset below its measured ones."""
    metric = comparison.metric
    measurements = [Measurement(name, metric) for name in comparison.subset_names]
    grid = score_methods(comparison.methods, measurements, comparison.baseline)
    records = []
    for measurement, scores in grid.items():
        subset_records = [_build_method_record(comparison, score) for score in scores.values()]
        result = next(iter(scores.values())).result
        for published in find_published_scores(
            measurement.subset_name, result.protocol, result.count_scored_frames()
        ):
            subset_records.append(
                _build_published_record(published, metric) | {"protocol": result.protocol}
            )
        subset_label = comparison.get_display_name(measurement.subset_name)
        records += [record | {"subset": subset_label} for record in subset_records]

    headers = COLUMN_HEADERS | {"score": metric}
    headers |= {name: name for name in SECONDARY_METRICS if name != metric}
    if len(comparison.methods) == len(comparison.runs):
        # Every method has one run, so these columns would be constant.
        del headers["run_count"], headers["standard_deviation"]
    csv_headers = dict(sorted(headers.items(), key=lambda item: item[0] in TRAILING_CSV_COLUMNS))
    del headers["p_value"]
    headers = {key: comparison.get_display_name(header) for key, header in headers.items()}
    return Table(
        arrange_cells(headers, records),
        arrange_cells(csv_headers, records, is_csv=True),
        footnotes=describe_unresampled_metrics(comparison, grid),
    )


def _build_method_record(comparison: Comparison, score: MethodScore) -> dict[str, Cell | str]:
    result = score.result
    record: dict[str, Cell | str] = {
        "split": result.split or "-",
        "protocol": result.protocol,
        "frame_count": str(result.count_scored_frames()),
        "method": comparison.get_method_label(score.method),
        "run_count": str(len(result.run_results)),
        "score": create_number_cell(score.estimate.value),
        "standard_deviation": create_number_cell(score.standard_deviation),
        "score_interval": create_interval_cell(score.estimate),
        "coverage": score.coverage,
    }
    for name in SECONDARY_METRICS:
        record[name] = create_number_cell(result.compute_score(name))
    return record | create_difference_cells(score)


def _build_published_record(published: PublishedScores, metric: str) -> dict[str, Cell | str]:
    record: dict[str, Cell | str] = {
        name: create_number_cell(published.scores.get(name, nan))
        for name in (metric, *SECONDARY_METRICS)
    }
    return record | {"method": published.label, "score": record[metric]}
