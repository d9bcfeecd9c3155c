"""The terminal report of a calibration."""

import math

from ..event_table import format_results
from ..events import EVENT_METRICS
from ..tables import format_score, format_terminal_table
from .search import Calibration

POOLED_METRICS = ("dice", "detection_rate", "false_alarm_rate", *EVENT_METRICS)


def format_calibration(calibration: Calibration) -> str:
    """Format the tables of ``test``, the pooled scores with their limits, and the settings."""
    rows = [["all subsets", *calibration.scores]]
    for metric in POOLED_METRICS:
        if not any(metric in scores for scores in calibration.scores.values()):
            continue
        row = [metric]
        for input_type, scores in calibration.scores.items():
            limit = calibration.limits.get(input_type, {}).get(metric)
            cell = format_score(scores.get(metric, math.nan))
            row.append(cell if limit is None else f"{cell} (limit {limit:g})")
        rows.append(row)
    point = calibration.operating_point
    settings = [f"threshold: {point.threshold:g}"]
    for key, options in point.to_test_cfg().items():
        settings.append(f"{key}: " + ", ".join(f"{name}={options[name]:g}" for name in options))
    sections = [
        format_results(calibration.subsets),
        format_terminal_table(rows),
        "\n".join(settings),
    ]
    return "\n\n".join(sections)
