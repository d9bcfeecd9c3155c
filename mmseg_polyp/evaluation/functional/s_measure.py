"""The structure measure (S-measure), with equal weights for its object and region terms."""

import numpy as np

from .histograms import EPS


def compute_s_measure(quadrant_histograms: np.ndarray, levels: np.ndarray) -> float:
    """Compute the S-measure. For an empty mask it is 1 minus the mean of the normalized map.

    Args:
        quadrant_histograms: (4, 2, 256) pixel counts, indexed by quadrant, label and level.
        levels: (256,) normalized value of each level.
    """
    histogram = quadrant_histograms.sum(0)
    pixel_count = histogram.sum()
    foreground_ratio = histogram[1].sum() / pixel_count
    if foreground_ratio in (0, 1):
        mean_prediction = histogram.sum(0) @ levels / pixel_count
        return mean_prediction if foreground_ratio else 1 - mean_prediction
    foreground_score = _compute_object_similarity(histogram[1], levels)
    background_score = _compute_object_similarity(histogram[0], 1 - levels)
    object_score = foreground_ratio * foreground_score + (1 - foreground_ratio) * background_score
    region_score = sum(
        quadrant.sum() / pixel_count * _compute_region_similarity(quadrant, levels)
        for quadrant in quadrant_histograms
        if quadrant.any()
    )
    return max(0.0, (object_score + region_score) / 2)


def _compute_moments(counts: np.ndarray, values: np.ndarray) -> tuple[float, float]:
    """Compute the mean and the sample variance, which is 0 for a single pixel."""
    mean = counts / counts.sum() @ values
    return mean, counts @ (values - mean) ** 2 / max(counts.sum() - 1, 1)


def _compute_object_similarity(counts: np.ndarray, values: np.ndarray) -> float:
    mean, variance = _compute_moments(counts, values)
    return 2 * mean / (mean**2 + 1 + np.sqrt(variance) + EPS)


def _compute_region_similarity(histogram: np.ndarray, levels: np.ndarray) -> float:
    """Compute the structural similarity (SSIM) of the prediction and the labels in one quadrant."""
    labels = np.array([0.0, 1.0])
    pred_mean, pred_variance = _compute_moments(histogram.sum(0), levels)
    label_mean, label_variance = _compute_moments(histogram.sum(1), labels)
    degrees_of_freedom = max(histogram.sum() - 1, 1)
    covariance = (labels - label_mean) @ histogram @ (levels - pred_mean) / degrees_of_freedom
    numerator = 4 * pred_mean * label_mean * covariance
    denominator = (pred_mean**2 + label_mean**2) * (pred_variance + label_variance)
    if numerator:
        return numerator / (denominator + EPS)
    return 1.0 if denominator == 0 else 0.0
