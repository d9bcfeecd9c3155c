"""The weighted F-measure, in which the weight of an error depends on its location."""

import cv2
import numpy as np
from scipy.ndimage import distance_transform_edt

from .histograms import EPS, BoundingBox, get_padded_window

BLUR_RADIUS = 3
# Beyond this distance from the polyp, in pixels, the weight of an error is 2 to within 1e-6.
MAX_WEIGHT_DISTANCE = 100


def compute_weighted_f_measure(
    prediction: np.ndarray,
    mask: np.ndarray,
    bbox: BoundingBox,
    histogram: np.ndarray,
    levels: np.ndarray,
) -> float:
    """Compute the weighted F-measure. It is 0 for an empty mask.

    Args:
        prediction: (H, W) uint8 probability map.
        mask: (H, W) uint8 labels of 0 and 1.
        bbox: The bounding box of the foreground of ``mask``.
        histogram: (2, 256) pixel counts, indexed by label and level.
        levels: (256,) normalized value of each level.
    """
    foreground_area = histogram[1].sum()
    if not foreground_area:
        return 0.0
    true_positives = foreground_area - _sum_foreground_errors(prediction, mask, bbox, levels)
    # Background errors have weight 2, minus a discount that is significant only near the polyp.
    discount = _sum_background_discounts(prediction, mask, bbox, levels)
    false_positives = 2 * histogram[0] @ levels - discount
    recall = true_positives / foreground_area
    precision = true_positives / (true_positives + false_positives + EPS)
    return 2 * recall * precision / (recall + precision + EPS)


def _sum_foreground_errors(
    prediction: np.ndarray, mask: np.ndarray, bbox: BoundingBox, levels: np.ndarray
) -> float:
    """Sum, over the foreground, the minimum of each error and its Gaussian-blurred value."""
    window = get_padded_window(bbox, BLUR_RADIUS)
    is_background = mask[window] == 0
    # OpenCV's transform is faster, but ties must be broken as in the benchmark, which uses SciPy.
    rows, columns = distance_transform_edt(
        is_background, return_distances=False, return_indices=True
    )
    nearest_indices = rows * is_background.shape[1] + columns
    nearest_prediction = np.ascontiguousarray(prediction[window]).take(nearest_indices)
    error = cv2.LUT(nearest_prediction, 1 - levels)
    blurred_error = cv2.GaussianBlur(error, (7, 7), 5, borderType=cv2.BORDER_CONSTANT)
    return np.minimum(error, blurred_error, out=blurred_error)[~is_background].sum()


def _sum_background_discounts(
    prediction: np.ndarray, mask: np.ndarray, bbox: BoundingBox, levels: np.ndarray
) -> float:
    """Sum, over the background, each error times ``0.5 ** (distance to the polyp / 5)``."""
    window = get_padded_window(bbox, MAX_WEIGHT_DISTANCE)
    background = 1 - mask[window]
    error_mask = cv2.LUT(prediction[window], (levels > 0).view(np.uint8)) & background
    crop = get_padded_window(cv2.boundingRect(error_mask | mask[window]), padding=0)
    distance = cv2.distanceTransform(background[crop], cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    has_error = error_mask[crop].view(bool)
    return (np.exp2(distance[has_error] / -5) * levels[prediction[window][crop][has_error]]).sum()
