"""Match the connected components of a prediction to those of the ground truth, by their boxes."""

import math

import cv2
import numpy as np

from .histograms import BoundingBox, get_padded_window

MIN_HIT_IOU = 0.2

# Entries of FrameMetrics.values. Results files store these keys.
HIT_CONFIDENCE_KEY = "hit_confidence"
FALSE_CONFIDENCE_KEY = "false_confidence"


def compute_component_confidences(
    prediction: np.ndarray, pred_mask: np.ndarray, mask: np.ndarray, bbox: BoundingBox
) -> dict[str, float]:
    """Compute the highest peak probability among the hits, and among the false components.

    Args:
        prediction: (H, W) uint8 probability map.
        pred_mask: (H, W) boolean predicted mask.
        mask: (H, W) uint8 labels of 0 and 1.
        bbox: The bounding box of the foreground of ``mask``.

    Returns:
        ``HIT_CONFIDENCE_KEY`` and ``FALSE_CONFIDENCE_KEY``. Each is 0 without such a component,
        and the first is NaN for an empty ``mask``.
    """
    confidences = {HIT_CONFIDENCE_KEY: 0.0 if bbox[2] else math.nan, FALSE_CONFIDENCE_KEY: 0.0}
    foreground = pred_mask.view(np.uint8)
    pred_bbox = cv2.boundingRect(foreground)
    contours = _find_outer_contours(foreground, pred_bbox)
    if not contours:
        return confidences
    boxes = [cv2.boundingRect(contour) for contour in contours]
    is_hit = match_boxes(np.array(boxes), find_component_boxes(mask, bbox))
    if is_hit.all() or not is_hit.any():
        window = get_padded_window(pred_bbox, padding=0)
        key = HIT_CONFIDENCE_KEY if is_hit[0] else FALSE_CONFIDENCE_KEY
        return confidences | {key: _find_peak(prediction[window], foreground[window])}

    # Hits are marked with 2. A filled contour would also cover the components in its holes.
    marked = foreground.copy()
    for index in np.flatnonzero(is_hit):
        cv2.floodFill(marked, None, contours[index][0, 0].tolist(), 2, flags=8)
    window = get_padded_window(pred_bbox, padding=0)
    return {
        key: _find_peak(prediction[window], (marked[window] == value).view(np.uint8))
        for key, value in ((HIT_CONFIDENCE_KEY, 2), (FALSE_CONFIDENCE_KEY, 1))
    }


def find_component_boxes(mask: np.ndarray, bbox: BoundingBox) -> np.ndarray:
    """Return the (N, 4) boxes of the components of an (H, W) uint8 ``mask`` inside ``bbox``."""
    boxes = [cv2.boundingRect(contour) for contour in _find_outer_contours(mask, bbox)]
    return np.array(boxes).reshape(-1, 4)


def match_boxes(boxes: np.ndarray, polyp_boxes: np.ndarray) -> np.ndarray:
    """Return (N,) whether each of the (N, 4) ``boxes`` hits one of the (M, 4) ``polyp_boxes``.

    A box is (x, y, width, height). A hit has an IoU above ``MIN_HIT_IOU``.
    """
    starts, sizes = boxes[:, :2].astype(float), boxes[:, 2:].astype(float)
    is_hit = np.zeros(len(boxes), bool)
    for polyp_box in polyp_boxes:
        start, size = polyp_box[:2], polyp_box[2:]
        overlaps = np.minimum(starts + sizes, start + size) - np.maximum(starts, start)
        intersections = overlaps.clip(min=0).prod(1)
        is_hit |= intersections > MIN_HIT_IOU * (sizes.prod(1) + size.prod() - intersections)
    return is_hit


def _find_outer_contours(mask: np.ndarray, bbox: BoundingBox) -> list[np.ndarray]:
    """Find the outer contour of each 8-connected component, also of one in another's hole."""
    if not bbox[2]:
        return []
    contours, hierarchy = cv2.findContours(
        mask[get_padded_window(bbox, padding=0)],
        cv2.RETR_CCOMP,
        cv2.CHAIN_APPROX_SIMPLE,
        offset=bbox[:2],
    )
    parent_indices = hierarchy[0, :, 3]
    return [contours[index] for index in np.flatnonzero(parent_indices < 0)]


def _find_peak(prediction: np.ndarray, mask: np.ndarray) -> float:
    # A component has a confidence above 0 even if its probability rounds to level 0.
    return max(int(cv2.multiply(prediction, mask).max()), 1) / 255
