"""Footnotes that state what a comparison table measured, and what its marks mean."""

from collections.abc import Iterable
from math import isnan
from typing import TYPE_CHECKING

from ..events import EVENT_METRICS
from ..functional.jackknife import SIGNIFICANCE_LEVEL
from ..method_scores import DIFFERENCE_COVERAGES, MethodScore, ScoreGrid
from ..pooling import UNRESAMPLED_METRICS
from .cells import SIGNIFICANCE_MARK

if TYPE_CHECKING:
    from ..comparison import Comparison


def describe_subsets(comparison: Comparison, grid: ScoreGrid) -> list[str]:
    """State the split, the protocol and the frame count of each subset in ``grid``."""
    has_events = any(measurement.metric in EVENT_METRICS for measurement in grid)
    footnotes = []
    for subset_name in dict.fromkeys(measurement.subset_name for measurement in grid):
        labels_by_description: dict[str, list[str]] = {}
        for method in comparison.get_methods(subset_name):
            result = method.results[subset_name]
            parts = [f"{result.split} split"] if result.split else []
            parts += [f"{result.protocol} protocol", f"{result.count_scored_frames():,} frames"]
            if has_events and result.has_event_scores:
                parts.append(f"events of at least {result.min_duration:g} s")
            labels = labels_by_description.setdefault(", ".join(parts), [])
            labels.append(comparison.get_display_name(method.name))
        footnotes.append(
            f"{comparison.get_display_name(subset_name)}: {_join_by_method(labels_by_description)}."
        )
    return footnotes


def describe_summary_cells(comparison: Comparison, grid: ScoreGrid) -> list[str]:
    """Explain the output of ``format_summary_cells`` for the scores in ``grid``."""
    scores = [score for method_scores in grid.values() for score in method_scores.values()]
    footnotes = []
    if any(not isnan(score.standard_deviation) for score in scores):
        labels_by_runs: dict[str, list[str]] = {}
        for score in scores:
            labels = labels_by_runs.setdefault(score.result.describe_runs(), [])
            labels.append(comparison.get_display_name(score.method.name))
        footnotes.append(f"Mean ± standard deviation over {_join_by_method(labels_by_runs)}.")

    tested_scores = [score for score in scores if not isnan(score.adjusted_p_value)]
    if tested_scores:
        statement = "No score differs significantly"
        if any(score.is_significant for score in tested_scores):
            statement = f"{SIGNIFICANCE_MARK} Differs significantly"
        footnotes.append(
            f"{statement} from {_join_baselines(comparison, tested_scores)} "
            f"(p < {SIGNIFICANCE_LEVEL}, {describe_correction(tested_scores)})."
        )
        footnotes += describe_unresampled_metrics(comparison, grid)
    if any(score.coverage != DIFFERENCE_COVERAGES[-1] for score in tested_scores):
        footnotes.append(
            "For a method with one seed, p covers the test set alone, not the variance of training."
        )
    mismatches = [
        f"{comparison.get_display_name(score.method.name)} on "
        f"{comparison.get_display_name(measurement.subset_name)} ({score.mismatch})"
        for measurement, method_scores in grid.items()
        for score in method_scores.values()
        if score.mismatch
    ]
    if mismatches:
        footnotes.append(f"Not comparable with the baseline: {_join_unique(mismatches)}.")
    return footnotes


def describe_unresampled_metrics(comparison: Comparison, grid: ScoreGrid) -> list[str]:
    """State which metrics in ``grid`` can have no interval and no p-value."""
    metrics = dict.fromkeys(measurement.metric for measurement in grid)
    return [
        f"{comparison.get_display_name(metric)} is not a mean, so it has no interval or p-value."
        for metric in metrics
        if metric in UNRESAMPLED_METRICS
    ]


def describe_correction(scores: Iterable[MethodScore]) -> str:
    """State the size of the family of tests in ``scores``."""
    test_count = sum(not isnan(score.adjusted_p_value) for score in scores)
    return f"Holm's correction for {test_count} {'test' if test_count == 1 else 'tests'}"


def _join_baselines(comparison: Comparison, scores: Iterable[MethodScore]) -> str:
    names = [comparison.get_display_name(score.baseline.name) for score in scores if score.baseline]
    return _join_unique(names, " or ")


def _join_by_method(labels_by_description: dict[str, list[str]]) -> str:
    """Return the only description, or each description with the methods that it applies to."""
    if len(labels_by_description) == 1:
        return next(iter(labels_by_description))
    return "; ".join(
        f"{description} ({_join_unique(labels)})"
        for description, labels in labels_by_description.items()
    )


def _join_unique(texts: Iterable[str], separator: str = ", ") -> str:
    return separator.join(dict.fromkeys(texts))
