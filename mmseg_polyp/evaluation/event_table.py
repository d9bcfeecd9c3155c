"""The terminal table of event metrics."""

import math

from .events import EVENT_METRICS
from .results import Results
from .tables import format_score, format_score_table, format_terminal_table

# The label and the decimals of each row.
DETAIL_ROWS = {
    "first_detection_q1_s": ("first detection, lower quartile (s)", 4),
    "first_detection_q3_s": ("first detection, upper quartile (s)", 4),
    "first_detection_frames": ("first detection, median (frames)", 1),
    "polyp_count": ("polyps", 0),
    "false_event_count": ("false events", 0),
    "video_minutes": ("minutes of video", 2),
}


def format_results(results: Results) -> str:
    """Format the table of scores and, for subsets of clips, that of event metrics."""
    return "\n\n".join(filter(None, [format_score_table(results), format_event_table(results)]))


def format_event_table(results: Results) -> str:
    """Format the event metrics of each subset of clips, followed by what any of them lacks.

    Returns:
        An empty string if no subset consists of clips.
    """
    subsets = {name: subset for name, subset in results.items() if subset.clip_events}
    lines = []
    if subsets:
        rows = [
            ["events", *subsets],
            ["min_duration (s)", *(f"{subset.min_duration:g}" for subset in subsets.values())],
        ]
        row_formats = {metric: (metric, 4) for metric in EVENT_METRICS} | DETAIL_ROWS
        for key, (label, digits) in row_formats.items():
            scores = [subset.scores[key] for subset in subsets.values()]
            if key in EVENT_METRICS or not all(map(math.isnan, scores)):
                rows.append([label, *(format_score(score, digits) for score in scores)])
        lines.append(format_terminal_table(rows))
    lines += [f"{name}: {note}" for name, subset in results.items() for note in subset.notes]
    return "\n".join(lines)
