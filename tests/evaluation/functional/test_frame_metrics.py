import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from mmseg_polyp.evaluation.functional import compute_frame_metrics
from mmseg_polyp.evaluation.functional.histograms import EPS


def compute_sample_variance(values):
    return values.var(ddof=1) if values.size > 1 else 0.0


def compute_reference_ssim(probability, labels):
    pred_mean, label_mean = probability.mean(), labels.mean()
    covariance = ((probability - pred_mean) * (labels - label_mean)).sum() / max(labels.size - 1, 1)
    # The variance of a constant array is exactly 0, without rounding error.
    pred_variance = compute_sample_variance(probability) if np.ptp(probability) else 0.0
    numerator = 4 * pred_mean * label_mean * covariance
    denominator = (pred_mean**2 + label_mean**2) * (pred_variance + compute_sample_variance(labels))
    return numerator / (denominator + EPS) if numerator else float(denominator == 0)


def compute_reference_s_measure(probability, mask):
    if mask.mean() in (0, 1):
        return probability.mean() if mask.any() else 1 - probability.mean()
    object_score = 0
    for values in (probability[mask], 1 - probability[~mask]):
        denominator = values.mean() ** 2 + 1 + compute_sample_variance(values) ** 0.5 + EPS
        object_score += values.size / mask.size * 2 * values.mean() / denominator
    y, x = np.argwhere(mask).mean(0).round().astype(int) + 1
    region_score = 0
    for quadrant in (np.s_[:y, :x], np.s_[:y, x:], np.s_[y:, :x], np.s_[y:, x:]):
        labels = mask[quadrant].astype(float)
        if labels.size:
            similarity = compute_reference_ssim(probability[quadrant], labels)
            region_score += labels.size / mask.size * similarity
    return max(0, (object_score + region_score) / 2)


def compute_reference_weighted_f_measure(probability, mask):
    if not mask.any():
        return 0
    error = np.abs(probability - mask)
    distance, nearest_indices = ndimage.distance_transform_edt(~mask, return_indices=True)
    blurred_error = ndimage.gaussian_filter(
        error[tuple(nearest_indices)], 5, mode="constant", radius=3
    )
    true_positives = mask.sum() - np.minimum(error, blurred_error)[mask].sum()
    false_positives = (error * (2 - 0.5 ** (distance / 5)))[~mask].sum()
    recall = true_positives / mask.sum()
    precision = true_positives / (true_positives + false_positives + EPS)
    return 2 * recall * precision / (recall + precision + EPS)


def compute_reference_e_measure(pred_mask, mask):
    if mask.mean() in (0, 1):
        return (pred_mask == mask).sum() / (mask.size - 1 + EPS)
    pred_bias, label_bias = pred_mask - pred_mask.mean(), mask - mask.mean()
    alignment = 2 * pred_bias * label_bias / (pred_bias**2 + label_bias**2 + EPS)
    return ((1 + alignment) ** 2 / 4).sum() / (mask.size - 1 + EPS)


def compute_reference_metrics(prediction, mask):
    """Compute the published metrics pixel by pixel, directly from their definitions."""
    probability = prediction / 255
    if np.ptp(probability):
        probability = (probability - probability.min()) / np.ptp(probability)
    dice_curve, iou_curve = [], []
    for threshold in np.linspace(1, 0, 256):
        pred_mask = probability >= threshold
        intersection = (pred_mask & mask).sum()
        dice_curve.append(2 * intersection / max(pred_mask.sum() + mask.sum(), 1))
        iou_curve.append(intersection / max((pred_mask | mask).sum(), 1))
    e_measure_curve = [
        compute_reference_e_measure(np.floor(255 * probability) >= level, mask)
        for level in range(256)
    ]
    return dict(
        mean_dice=np.mean(dice_curve),
        max_dice=max(dice_curve),
        mean_iou=np.mean(iou_curve),
        mean_e_measure=np.mean(e_measure_curve),
        s_measure=compute_reference_s_measure(probability, mask),
        weighted_f_measure=compute_reference_weighted_f_measure(probability, mask),
        mae=np.abs(probability - mask).mean(),
    )


@given(
    seed=st.integers(0, 10**6),
    shape=st.tuples(st.integers(1, 24), st.sampled_from([2, 3, 8, 21, 260])),
    mask_type=st.sampled_from(["empty", "full", "pixel", "box", "noise"]),
    level_count=st.sampled_from([1, 40, 256]),
)
def test_published_metrics_match_reference_implementation(seed, shape, mask_type, level_count):
    rng = np.random.default_rng(seed)
    mask = rng.random(shape) < dict(full=1, noise=0.2).get(mask_type, 0)
    y, x = rng.integers(shape)
    if mask_type in ("pixel", "box"):
        box_size = 1 if mask_type == "pixel" else 6
        mask[y : y + box_size, x : x + box_size] = True
    prediction = rng.integers(level_count, size=shape, dtype=np.uint8)
    expected = compute_reference_metrics(prediction, mask)
    actual = compute_frame_metrics(prediction, mask.view(np.uint8)).values
    assert {metric: actual[metric] for metric in expected} == pytest.approx(expected, abs=1e-6)


def test_only_published_metrics_normalize_low_probability_map():
    mask = np.pad(np.ones((9, 9), np.uint8), (4, 51))
    values = compute_frame_metrics(mask * np.uint8(20), mask).values
    assert values["dice"] == 0
    assert values["mean_dice"] > 0.99
