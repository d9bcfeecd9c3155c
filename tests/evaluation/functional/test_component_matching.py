import math

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmseg_polyp.evaluation.functional import compute_frame_metrics


def draw_boxes(*boxes):
    image = np.zeros((40, 50), np.uint8)
    for x, y, width, height, value in boxes:
        image[y : y + height, x : x + width] = value
    return image


def compute_confidences(prediction, mask):
    values = compute_frame_metrics(prediction, mask).values
    return values["hit_confidence"] * 255, values["false_confidence"] * 255


POLYP = (10, 10, 10, 10, 1)


@pytest.mark.parametrize(
    ("boxes", "expected"),
    [
        ([], (0, 0)),
        ([(0, 0, 50, 40, 200)], (0, 200)),
        ([(10, 10, 10, 10, 200), (30, 30, 3, 3, 250)], (200, 250)),
        ([(10, 10, 10, 2, 200)], (0, 200)),
        ([(10, 10, 7, 3, 200)], (200, 0)),
        ([(10, 10, 10, 10, 200), (12, 12, 6, 6, 0), (14, 14, 2, 2, 250)], (200, 250)),
    ],
    ids=["empty", "full-frame", "beside-polyp", "iou-0.2", "iou-0.21", "inside-hole"],
)
def test_components_are_hits_or_false_by_box_iou(boxes, expected):
    assert compute_confidences(draw_boxes(*boxes), draw_boxes(POLYP)) == pytest.approx(expected)


def test_each_polyp_of_a_frame_has_its_own_box():
    mask = draw_boxes((0, 0, 5, 5, 1), (45, 35, 5, 5, 1))
    assert compute_confidences(mask * 255, mask) == (255, 0)
    assert compute_confidences(np.full_like(mask, 255), mask) == (0, 255)


def test_polyp_free_frame_has_no_hit_confidence():
    hit_confidence, false_confidence = compute_confidences(
        draw_boxes((3, 3, 2, 2, 255)), draw_boxes()
    )
    assert math.isnan(hit_confidence)
    assert false_confidence == 255


def test_values_include_mask_geometry():
    values = compute_frame_metrics(draw_boxes(), draw_boxes((4, 6, 3, 5, 1))).values
    names = ("frame_width", "frame_height", "box_x", "box_height", "centroid_x", "centroid_y")
    assert [values[name] for name in names] == [50, 40, 4, 5, 5, 8]


@given(st.integers(0, 10_000))
def test_confidences_equal_those_of_labeled_components(seed):
    noise = np.random.default_rng(seed).integers(0, 220, (8, 10), np.uint8)
    prediction = cv2.resize(noise, (50, 40))
    count, labels, stats, _ = cv2.connectedComponentsWithStats((prediction > 127).view(np.uint8))
    expected = [0, 0]
    for label in range(1, count):
        box, polyp = draw_boxes((*stats[label, :4], 1)), draw_boxes(POLYP)
        index = 0 if (box & polyp).sum() / (box | polyp).sum() > 0.2 else 1
        expected[index] = max(expected[index], prediction[labels == label].max())
    assert compute_confidences(prediction, draw_boxes(POLYP)) == pytest.approx(expected)
