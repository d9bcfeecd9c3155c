import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from mmseg_polyp.evaluation.functional.jackknife import (
    ScoreSamples,
    adjust_p_values,
    estimate_score,
)

TRIAL_COUNT = 1000
PATIENT_COUNT = 30


def create_samples(scores):
    scores = np.atleast_2d(scores)
    return ScoreSamples(scores, np.ones(scores.shape[1]))


def simulate_rejection_rate(seed_count, seed_sd, patient_sd, true_difference=0.0):
    """Return the fraction of trials with p < 0.05, for patients with 1 to 4 clips each."""
    rng = np.random.default_rng(0)
    patients = np.repeat(range(PATIENT_COUNT), rng.integers(1, 5, PATIENT_COUNT))
    rejection_count = 0
    for _ in range(TRIAL_COUNT):
        clip_scores = rng.beta(5, 2, len(patients))
        method, baseline = (
            create_samples(
                clip_scores
                + offset
                + rng.normal(0, seed_sd, (seed_count, 1))
                + rng.normal(0, patient_sd, PATIENT_COUNT)[patients]
                + rng.normal(0, 0.05, (seed_count, len(patients)))
            )
            for offset in (true_difference, 0)
        )
        rejection_count += estimate_score(method, patients, baseline).p_value < 0.05
    return rejection_count / TRIAL_COUNT


@pytest.mark.parametrize("seed_count", [2, 3, 5])
@pytest.mark.parametrize("seed_sd, patient_sd", [(0.03, 0.0), (0.02, 0.08), (0.0, 0.08)])
def test_equal_methods_differ_in_about_five_percent_of_trials(seed_count, seed_sd, patient_sd):
    rate = simulate_rejection_rate(seed_count, seed_sd, patient_sd)
    print(f"{seed_count=} {seed_sd=} {patient_sd=}: {rate:.1%}")
    assert 0.02 <= rate <= 0.075


def test_true_difference_is_detected():
    assert simulate_rejection_rate(3, seed_sd=0.01, patient_sd=0.03, true_difference=0.05) > 0.85


def test_single_seed_matches_paired_t_test():
    first, second = np.random.default_rng(0).random((2, 12))
    expected = stats.ttest_rel(first, second)
    actual = estimate_score(create_samples(first), np.arange(12), create_samples(second))
    assert actual.p_value == pytest.approx(expected.pvalue)
    assert (actual.lower, actual.upper) == pytest.approx(tuple(expected.confidence_interval()))


def test_seed_variance_alone_matches_welch_t_test():
    first, second = np.array([0.7, 0.75, 0.72]), np.array([0.6, 0.68])
    method, baseline = (create_samples(np.tile(seeds[:, None], 5)) for seeds in (first, second))
    expected = stats.ttest_ind(first, second, equal_var=False).pvalue
    assert estimate_score(method, np.arange(5), baseline).p_value == pytest.approx(expected)


def test_repeated_units_of_a_patient_do_not_narrow_interval():
    scores = np.random.default_rng(1).random((3, 20))
    actual = estimate_score(create_samples(scores.repeat(9, axis=1)), np.arange(20).repeat(9))
    assert actual == pytest.approx(estimate_score(create_samples(scores), np.arange(20)))


def test_single_patient_has_a_value_but_no_interval():
    estimate = estimate_score(create_samples([0.2, 0.4]), np.zeros(2, int))
    assert estimate.value == pytest.approx(0.3)
    assert np.isnan(estimate[1:]).all()


def test_constant_difference_has_no_p_value():
    method, baseline = create_samples([0.3, 0.5]), create_samples([0.2, 0.4])
    assert np.isnan(estimate_score(method, np.arange(2), baseline).p_value)


def test_holm_correction_skips_nan():
    actual = adjust_p_values([0.01, 0.04, np.nan, 0.03, 0.005])
    assert actual == pytest.approx([0.03, 0.06, np.nan, 0.06, 0.02], nan_ok=True)


@given(st.lists(st.floats(0, 1), max_size=6))
def test_holm_correction_is_between_uncorrected_and_bonferroni(p_values):
    for p_value, adjusted in zip(p_values, adjust_p_values(p_values), strict=True):
        assert p_value <= adjusted <= min(1, p_value * len(p_values))
