import cv2
import numpy as np
from helpers import generate_frames
from hypothesis import given
from hypothesis import strategies as st

from mmseg_polyp.field_of_view import FieldOfView
from mmseg_polyp.inference import Prediction
from mmseg_polyp.streaming import FrameSegmentation, TrackIdAssigner


def test_low_logits_give_empty_mask_and_are_not_normalized():
    [image] = generate_frames(1)
    logits = np.linspace(-12, -8, 16, dtype=np.float32).reshape(4, 4)
    prediction = Prediction(image, FrameSegmentation(logits, FieldOfView.from_option(image)), None)
    assert not prediction.mask.any()
    assert not prediction.probability_map.any()
    assert prediction.confidence is None


@given(st.integers(0, 999), st.integers(5, 200), st.integers(5, 200))
def test_polyps_partition_mask(seed, width, height):
    noise = np.random.default_rng(seed).normal(-1, 1, (9, 9)).astype(np.float32)
    logits = cv2.resize(noise, (48, 40))
    image = np.zeros((height + 4, width + 9, 3), np.uint8)
    segmentation = FrameSegmentation(logits, FieldOfView.from_option(image, (6, 3, width, height)))
    prediction = Prediction(image, segmentation, TrackIdAssigner().assign_ids(logits > 0))
    box_union = np.zeros_like(prediction.mask)
    for polyp in prediction.polyps:
        box_union[polyp.box.slices] = True
    assert (prediction.mask == (prediction.probability > 0.5)).all()
    assert box_union[prediction.mask].all()
    assert sum(polyp.area for polyp in prediction.polyps) == prediction.mask.sum()
