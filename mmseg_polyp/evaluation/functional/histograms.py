"""Histograms of an 8-bit probability map, from which every metric but weighted F is computed.

In this package, ``histogram`` is a (2, 256) array of pixel counts, indexed by the ground-truth
label (0 for background, 1 for polyp) and by the 8-bit level of the prediction.
"""

import cv2
import numpy as np

EPS = np.spacing(1.0)

# (x, y, width, height), as returned by cv2.boundingRect.
BoundingBox = tuple[int, int, int, int]


def compute_centroid(mask: np.ndarray, bbox: BoundingBox) -> tuple[float, float]:
    """Compute the (x, y) centroid of an (H, W) uint8 ``mask`` inside ``bbox``. NaN if empty."""
    left, top, width, height = bbox
    if not width:
        return np.nan, np.nan
    window = mask[get_padded_window(bbox, padding=0)]
    return (
        np.average(np.arange(left, left + width), weights=window.sum(0, dtype=np.int32)),
        np.average(np.arange(top, top + height), weights=window.sum(1, dtype=np.int32)),
    )


def compute_quadrant_histograms(
    prediction: np.ndarray, mask: np.ndarray, bbox: BoundingBox, centroid: tuple[float, float]
) -> np.ndarray:
    """Compute the histogram of each quadrant around the centroid of ``mask``.

    Args:
        prediction: (H, W) uint8 probability map.
        mask: (H, W) uint8 labels of 0 and 1.
        bbox: The bounding box of the foreground of ``mask``.
        centroid: See :func:`compute_centroid`.

    Returns:
        (4, 2, 256) pixel counts, indexed by quadrant, label and level.
    """
    left, top, width, _ = bbox
    window = get_padded_window(bbox, padding=0)
    split_x = split_y = 0
    if width:
        split_x, split_y = round(centroid[0]) + 1, round(centroid[1]) + 1
    total_counts = [
        _count_levels(quadrant) for quadrant in _split_quadrants(prediction, split_x, split_y)
    ]
    prediction_quadrants = _split_quadrants(prediction[window], split_x - left, split_y - top)
    mask_quadrants = _split_quadrants(mask[window], split_x - left, split_y - top)
    foreground_counts = list(map(_count_levels, prediction_quadrants, mask_quadrants, strict=True))
    return np.stack([np.subtract(total_counts, foreground_counts), foreground_counts], axis=1)


def compute_normalized_levels(histogram: np.ndarray) -> np.ndarray:
    """Compute the (256,) value of each 8-bit level after min-max normalization of the map.

    A constant map is not normalized.
    """
    levels = np.arange(256) / 255
    occupied_levels = levels[np.flatnonzero(histogram.sum(0))]
    minimum, maximum = occupied_levels[0], occupied_levels[-1]
    if minimum == maximum:
        return levels
    return ((levels - minimum) / (maximum - minimum)).clip(0, 1)


def count_positives(histogram: np.ndarray, threshold_levels: np.ndarray) -> np.ndarray:
    """Count the pixels at or above each of the (K,) ``threshold_levels``, which are in [0, 256].

    Returns:
        (2, K) counts of false positives and true positives.
    """
    cumulative_counts = np.zeros((2, 257))
    cumulative_counts[:, :256] = histogram[:, ::-1].cumsum(1)[:, ::-1]
    return cumulative_counts[:, threshold_levels]


def get_padded_window(bbox: BoundingBox, padding: int) -> tuple[slice, slice]:
    """Return the row and column slices of ``bbox``, extended by ``padding`` pixels on each side."""
    x, y, width, height = bbox
    rows = slice(max(y - padding, 0), y + height + padding)
    columns = slice(max(x - padding, 0), x + width + padding)
    return rows, columns


def _split_quadrants(image: np.ndarray, x: int, y: int) -> list[np.ndarray]:
    return [image[:y, :x], image[:y, x:], image[y:, :x], image[y:, x:]]


def _count_levels(image: np.ndarray, mask: np.ndarray | None = None) -> np.ndarray:
    if not image.size:
        return np.zeros(256)
    return cv2.calcHist([image], [0], mask, [256], [0, 256]).ravel().astype(np.float64)
