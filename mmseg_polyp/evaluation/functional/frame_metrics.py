"""All metrics of one frame."""

from typing import NamedTuple

import cv2
import numpy as np

from .components import compute_component_confidences
from .e_measure import compute_e_measure_curve
from .histograms import (
    compute_centroid,
    compute_normalized_levels,
    compute_quadrant_histograms,
    count_positives,
)
from .s_measure import compute_s_measure
from .weighted_f_measure import compute_weighted_f_measure

THRESHOLDS = np.linspace(1, 0, 256)
CURVE_NAMES = ("dice", "iou", "e_measure")
# Computed from the min-max normalized probability map, as in the papers.
PUBLISHED_METRICS = (
    "mean_dice",
    "max_dice",
    "mean_iou",
    "max_iou",
    "mean_sensitivity",
    "s_measure",
    "mean_e_measure",
    "max_e_measure",
    "weighted_f_measure",
    "mae",
)
# Computed from the binary mask that the model outputs.
DEPLOYED_METRICS = (
    "dice",
    "iou",
    "precision",
    "recall",
    "detection_rate",
    "false_alarm_rate",
    "flicker",
)
ALL_METRICS = PUBLISHED_METRICS + DEPLOYED_METRICS
LOWER_IS_BETTER = (
    "mae",
    "false_alarm_rate",
    "flicker",
    "first_detection_s",
    "false_events_per_minute",
)

# Auxiliary entries of FrameMetrics.values. Results files store these keys.
HAS_FOREGROUND_KEY = "marked"
MASK_AREA_KEY = "area"


class MaskGeometry(NamedTuple):
    """The size of a ground-truth mask, and the box and centroid of all its foreground, in pixels.

    Results files store these names. For an empty mask, the box is 0 and the centroid is NaN.
    """

    frame_width: float
    frame_height: float
    box_x: float
    box_y: float
    box_width: float
    box_height: float
    centroid_x: float
    centroid_y: float


class FrameMetrics(NamedTuple):
    """The metrics of one frame.

    Attributes:
        values: Each of ``ALL_METRICS`` by name, and auxiliary entries. ``HAS_FOREGROUND_KEY``
            is 1 if the predicted mask has any foreground. ``MASK_AREA_KEY`` is the foreground pixel
            count of the ground truth, which is used to detect that an annotation has changed. The
            others are those of :class:`MaskGeometry` and :func:`compute_component_confidences`.
        curves: (3, 256) ``CURVE_NAMES`` at each threshold, for the ``max_`` metrics of a subset.
    """

    values: dict[str, float]
    curves: np.ndarray


def compute_frame_metrics(
    prediction: np.ndarray, mask: np.ndarray, pred_mask: np.ndarray | None = None
) -> FrameMetrics:
    """Compute the metrics of a probability map against a ground-truth mask.

    An empty ``mask`` scores 0 in the published Dice, IoU and weighted F, and NaN in every deployed
    metric except ``false_alarm_rate``, which is NaN for a non-empty ``mask``. ``flicker`` requires
    two frames, so it is always NaN here.

    Args:
        prediction: uint8 probability map. It is resized to (H, W) if its shape differs.
        mask: (H, W) uint8 labels of 0 and 1.
        pred_mask: (H, W) boolean mask for the deployed metrics. Defaults to ``prediction > 127``.
    """
    if prediction.shape != mask.shape:
        prediction = cv2.resize(prediction, mask.shape[::-1], interpolation=cv2.INTER_LINEAR)
    bbox = cv2.boundingRect(mask)
    centroid = compute_centroid(mask, bbox)
    quadrant_histograms = compute_quadrant_histograms(prediction, mask, bbox, centroid)
    histogram = quadrant_histograms.sum(0)
    levels = compute_normalized_levels(histogram)

    mask_area = histogram[1].sum()
    threshold_levels = np.searchsorted(levels, THRESHOLDS)
    false_positives, true_positives = count_positives(histogram, threshold_levels)
    dice_curve = 2 * true_positives / np.maximum(true_positives + false_positives + mask_area, 1)
    iou_curve = true_positives / np.maximum(false_positives + mask_area, 1)
    curves = np.stack([dice_curve, iou_curve, compute_e_measure_curve(histogram, levels)])
    values = {
        "mean_sensitivity": true_positives.mean() / max(mask_area, 1),
        "s_measure": compute_s_measure(quadrant_histograms, levels),
        "weighted_f_measure": compute_weighted_f_measure(prediction, mask, bbox, histogram, levels),
        "mae": (histogram[0] @ levels + histogram[1] @ (1 - levels)) / histogram.sum(),
        MASK_AREA_KEY: mask_area,
    }
    values |= reduce_curves(curves)
    values |= _compute_deployed_metrics(histogram, mask, pred_mask)
    if pred_mask is None:
        pred_mask = prediction > 127
    auxiliary_values = compute_component_confidences(prediction, pred_mask, mask, bbox)
    auxiliary_values |= MaskGeometry._make((*mask.shape[::-1], *bbox, *centroid))._asdict()
    values |= auxiliary_values
    names = (*ALL_METRICS, HAS_FOREGROUND_KEY, MASK_AREA_KEY, *auxiliary_values)
    return FrameMetrics({name: float(values[name]) for name in names}, curves.astype(np.float32))


def reduce_curves(curves: np.ndarray) -> dict[str, float]:
    """Reduce (3, 256) ``curves`` to ``mean_<name>`` and ``max_<name>`` for each curve name."""
    values = {}
    for name, curve in zip(CURVE_NAMES, curves, strict=True):
        values[f"mean_{name}"] = float(curve.mean())
        values[f"max_{name}"] = float(curve.max())
    return values


def _compute_deployed_metrics(
    histogram: np.ndarray, mask: np.ndarray, pred_mask: np.ndarray | None
) -> dict[str, float]:
    if pred_mask is None:
        false_positives, true_positives = histogram[:, 128:].sum(1)
    else:
        true_positives = np.count_nonzero(pred_mask & mask.view(bool))
        false_positives = np.count_nonzero(pred_mask) - true_positives
    pred_area = true_positives + false_positives
    mask_area = histogram[1].sum()
    values = dict.fromkeys(DEPLOYED_METRICS, np.nan)
    values[HAS_FOREGROUND_KEY] = float(pred_area > 0)
    if not mask_area:
        return values | {"false_alarm_rate": float(pred_area > 0)}
    return values | {
        "dice": 2 * true_positives / (pred_area + mask_area),
        "iou": true_positives / (false_positives + mask_area),
        "precision": true_positives / max(pred_area, 1),
        "recall": true_positives / mask_area,
        "detection_rate": float(true_positives > 0),
    }
