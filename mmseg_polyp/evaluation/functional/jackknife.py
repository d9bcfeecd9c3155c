"""Confidence intervals and p-values that resample both patients and training seeds.

A bootstrap of two or three seeds underestimates their variance, and ignores the uncertainty of that
estimate. The jackknife's variance is unbiased, and Student's t accounts for the uncertainty.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

SIGNIFICANCE_LEVEL = 0.05
# A standard error below this is the rounding error of a constant.
MIN_STANDARD_ERROR = 1e-9


class ScoreSamples(NamedTuple):
    """The terms of a score, which for seed ``s`` is ``numerators[s].sum() / denominators.sum()``.

    Attributes:
        numerators: (seeds, units) sums. A unit is an image or a clip.
        denominators: (units,) weights. A unit with weight 0 must have numerators of 0.
    """

    numerators: np.ndarray
    denominators: np.ndarray


class Estimate(NamedTuple):
    """A value, its 95% confidence interval, and the two-sided p-value for a true value of 0."""

    value: float
    lower: float = np.nan
    upper: float = np.nan
    p_value: float = np.nan


def estimate_score(
    samples: ScoreSamples, patients: np.ndarray, baseline: ScoreSamples | None = None
) -> Estimate:
    """Estimate a method's mean score over seeds, or its paired difference from ``baseline``.

    Patients are left out of both methods together. The seeds of the two methods are independent,
    and may differ in count and variance. A method with one seed contributes no seed variance.

    Args:
        samples: The scores of the method.
        patients: (units,) non-negative patient indices. A patient's units are left out together.
        baseline: The scores of another method, on the same units and with the same weights.

    Returns:
        An estimate without an interval and a p-value if fewer than two patients have a weight, or
        if nothing varies.
    """
    from scipy.special import stdtr, stdtrit

    weights = np.bincount(patients, samples.denominators)
    has_weight = weights > 0
    weights = weights[has_weight]
    patient_count = len(weights)
    if not patient_count:
        return Estimate(np.nan)
    signed_numerators = [samples.numerators]
    if baseline is not None:
        signed_numerators.append(-baseline.numerators)
    patient_sums = [
        np.array([np.bincount(patients, row)[has_weight] for row in numerators])
        for numerators in signed_numerators
    ]
    value = float(sum(sums.sum(1).mean() for sums in patient_sums) / weights.sum())
    if patient_count < 2:
        return Estimate(value)

    variances, degrees_of_freedom = _estimate_variance_components(patient_sums, weights)
    standard_error = np.sqrt(variances.sum())
    if standard_error < MIN_STANDARD_ERROR:
        return Estimate(value)
    # The Welch-Satterthwaite equation.
    total_degrees = variances.sum() ** 2 / (variances**2 / degrees_of_freedom).sum()
    margin = float(stdtrit(total_degrees, 1 - SIGNIFICANCE_LEVEL / 2) * standard_error)
    p_value = float(2 * stdtr(total_degrees, -abs(value) / standard_error))
    return Estimate(value, value - margin, value + margin, p_value)


def adjust_p_values(p_values: Sequence[float]) -> np.ndarray:
    """Apply Holm's step-down correction. NaN is kept, and does not count as a test."""
    adjusted = np.array(p_values, float)
    test_count = np.count_nonzero(~np.isnan(adjusted))
    order = np.argsort(adjusted)[:test_count]
    scaled = adjusted[order] * np.arange(test_count, 0, -1)
    adjusted[order] = np.maximum.accumulate(scaled).clip(max=1)
    return adjusted


def _estimate_variance_components(
    patient_sums: Sequence[np.ndarray], weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the variance from each method's seeds and from patients, and their degrees of freedom.

    Args:
        patient_sums: The (seeds, patients) numerators of each method.
        weights: The (patients,) denominators.
    """
    patient_count = len(weights)
    variances, degrees_of_freedom = [], []
    combined_pseudovalues = np.zeros(patient_count)
    interaction_variance = 0.0
    for sums in patient_sums:
        seed_count = len(sums)
        totals = sums.sum(1, keepdims=True)
        seed_scores = totals / weights.sum()
        leave_one_out_scores = (totals - sums) / (weights.sum() - weights)
        pseudovalues = patient_count * seed_scores - (patient_count - 1) * leave_one_out_scores
        combined_pseudovalues += pseudovalues.mean(0)
        if seed_count > 1:
            # For a mean over seeds, this equals the leave-one-seed-out variance.
            variances.append(seed_scores.var(ddof=1) / seed_count)
            degrees_of_freedom.append(seed_count - 1)
            residuals = pseudovalues - pseudovalues.mean(0)
            mean_square = residuals.var(axis=1, ddof=1).sum() / (seed_count - 1)
            interaction_variance += mean_square / (seed_count * patient_count)
    # Both jackknives include the seed-by-patient interaction, which must be counted once.
    patient_variance = combined_pseudovalues.var(ddof=1) / patient_count - interaction_variance
    variances.append(max(patient_variance, 0.0))
    degrees_of_freedom.append(patient_count - 1)
    return np.array(variances), np.array(degrees_of_freedom)
