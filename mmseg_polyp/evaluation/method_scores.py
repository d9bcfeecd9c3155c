"""The scores of methods, their intervals, and their differences from a baseline."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .events import EVENT_METRICS
from .functional import ALL_METRICS
from .functional.jackknife import SIGNIFICANCE_LEVEL, Estimate, adjust_p_values, estimate_score
from .methods import Method
from .pooling import PooledResult

logger = logging.getLogger("mmseg_polyp")

COMPARABLE_METRICS = (*ALL_METRICS, *EVENT_METRICS)
UNBOUNDED_METRICS = ("false_events_per_minute",)
TEST_SET_ONLY = "test set only"
# Indexed by the number of methods in a difference that have several seeds.
DIFFERENCE_COVERAGES = (TEST_SET_ONLY, "test set, one method's seeds", "test set, seeds")


class Measurement(NamedTuple):
    """A metric on a subset, or on those of its frames that have an attribute."""

    subset_name: str
    metric: str
    attribute: str | None = None


@dataclass
class MethodScore:
    """One measurement of one method.

    Attributes:
        method: The method.
        result: Its pooled result on the subset.
        estimate: The mean over runs, and its interval.
        standard_deviation: The sample standard deviation over runs, or NaN for one run.
        coverage: What varies in the interval of ``difference``, or else of ``estimate``.
        baseline: The method that ``difference`` is relative to. None for the baseline itself.
        mismatch: Why there is no difference, such as ``"other frames"``. Empty if there is one.
        difference: The paired difference from ``baseline``.
        adjusted_p_value: The p-value of ``difference``, with Holm's correction.
    """

    method: Method
    result: PooledResult
    estimate: Estimate
    standard_deviation: float
    coverage: str
    baseline: Method | None = None
    mismatch: str = ""
    difference: Estimate = Estimate(np.nan)  # noqa: RUF009
    adjusted_p_value: float = np.nan

    @property
    def is_significant(self) -> bool:
        """Whether the corrected p-value of the difference is below the significance level."""
        return self.adjusted_p_value < SIGNIFICANCE_LEVEL


# The score of each method that was tested on the measurement's subset, by method name.
ScoreGrid = dict[Measurement, dict[str, MethodScore]]


def score_methods(
    methods: Sequence[Method], measurements: Sequence[Measurement], baseline: Method | None = None
) -> ScoreGrid:
    """Score ``methods``, and log why any score or interval is undefined.

    Args:
        methods: The methods to score.
        measurements: Their differences are one family of tests for Holm's correction.
        baseline: The default is the first method that was tested on each subset.
    """
    grid: ScoreGrid = {}
    notes = []
    for measurement in measurements:
        tested_methods = [method for method in methods if measurement.subset_name in method.results]
        grid[measurement] = {}
        for method in tested_methods:
            score = _score_method(method, measurement)
            subset_baseline = baseline or tested_methods[0]
            if method is not subset_baseline:
                _set_difference(score, subset_baseline, measurement)
            grid[measurement][method.name] = score
            notes.append(_explain_undefined_values(score, measurement))
    for note in dict.fromkeys(filter(None, notes)):
        logger.warning(note)

    scores = [score for method_scores in grid.values() for score in method_scores.values()]
    p_values = adjust_p_values([score.difference.p_value for score in scores])
    for score, p_value in zip(scores, p_values, strict=True):
        score.adjusted_p_value = float(p_value)
    return grid


def _score_method(method: Method, measurement: Measurement) -> MethodScore:
    subset_name, metric, attribute = measurement
    result = method.results[subset_name]
    estimate = Estimate(result.compute_score(metric, attribute))
    samples = result.compute_samples(metric, attribute)
    coverage = ""
    if samples:
        interval = estimate_score(samples, result.get_patient_indices(metric))
        # With an unfinished fold, the samples omit a seed that the score includes.
        margin = interval.upper - interval.value
        upper_limit = np.inf if metric in UNBOUNDED_METRICS else max(1, estimate.value)
        bounds = np.clip([estimate.value - margin, estimate.value + margin], 0, upper_limit)
        estimate = Estimate(estimate.value, lower=bounds[0], upper=bounds[1])
        if not np.isnan(margin):
            coverage = DIFFERENCE_COVERAGES[-1] if len(samples.numerators) > 1 else TEST_SET_ONLY
    standard_deviation = result.compute_standard_deviation(metric, attribute)
    return MethodScore(method, result, estimate, standard_deviation, coverage)


def _set_difference(score: MethodScore, baseline: Method, measurement: Measurement) -> None:
    subset_name, metric, attribute = measurement
    score.baseline = baseline
    if subset_name not in baseline.results:
        score.mismatch = "no baseline"
        return
    baseline_result = baseline.results[subset_name]
    score.mismatch = score.result.find_mismatch(baseline_result, metric, attribute)
    if score.mismatch:
        return
    samples = score.result.compute_samples(metric, attribute)
    baseline_samples = baseline_result.compute_samples(metric, attribute)
    if not samples or not baseline_samples:
        value = score.estimate.value - baseline_result.compute_score(metric, attribute)
        score.difference = Estimate(value)
        return
    # Results that were scored without a manifest have no patients, so use the coarser grouping.
    patients = min(
        baseline_result.get_patient_indices(metric),
        score.result.get_patient_indices(metric),
        key=np.max,
    )
    score.difference = estimate_score(samples, patients, baseline_samples)
    if not np.isnan(score.difference.p_value):
        replicated_count = sum(len(side.numerators) > 1 for side in (samples, baseline_samples))
        score.coverage = DIFFERENCE_COVERAGES[replicated_count]


def _explain_undefined_values(score: MethodScore, measurement: Measurement) -> str | None:
    subset_name, metric, attribute = measurement
    location = f"{subset_name} ({attribute})" if attribute else subset_name
    if np.isnan(score.estimate.value):
        reason = score.result.explain_missing_score(metric, attribute)
        return f"{score.method.name} has no {metric} on {location}: {reason}"
    samples = score.result.compute_samples(metric, attribute)
    if not samples:
        return None
    patients = score.result.get_patient_indices(metric)
    if len(np.unique(patients[samples.denominators > 0])) < 2:
        return f"{location} has no interval or p-value for {metric}: it requires two patients"
    return None
