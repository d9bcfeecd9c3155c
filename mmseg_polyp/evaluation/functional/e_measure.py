"""The enhanced-alignment measure (E-measure)."""

import numpy as np

from .histograms import EPS, count_positives


def compute_e_measure_curve(histogram: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Compute the (256,) E-measure at each threshold, from the highest to the lowest.

    For an empty mask it is the fraction of pixels that are predicted as background.

    Args:
        histogram: (2, 256) pixel counts, indexed by label and level.
        levels: (256,) normalized value of each level.
    """
    background_area, foreground_area = histogram.sum(1)
    pixel_count = background_area + foreground_area
    denominator = pixel_count - 1 + EPS
    threshold_levels = np.searchsorted(np.floor(255 * levels), np.arange(255, -1, -1))
    false_positives, true_positives = count_positives(histogram, threshold_levels)
    if not foreground_area:
        return (pixel_count - false_positives) / denominator
    if not background_area:
        return true_positives / denominator
    false_negatives = foreground_area - true_positives
    true_negatives = background_area - false_positives
    # The rows are (prediction, label) = (1, 1), (1, 0), (0, 1) and (0, 0).
    confusion_counts = np.stack([true_positives, false_positives, false_negatives, true_negatives])
    pred_bias = np.array([1, 1, 0, 0])[:, None] - (true_positives + false_positives) / pixel_count
    label_bias = np.array([1, 0, 1, 0])[:, None] - foreground_area / pixel_count
    alignment = 2 * pred_bias * label_bias / (pred_bias**2 + label_bias**2 + EPS)
    return (confusion_counts * (1 + alignment) ** 2 / 4).sum(0) / denominator
