import subprocess
import sys

import numpy as np
import pytest

from mmseg_polyp.field_of_view import BACKGROUND_LOGIT, FieldOfView
from mmseg_polyp.streaming import Postprocessor, TrackRule

IMAGE = np.zeros((40, 60, 3), np.uint8)
FULL_VIEW = FieldOfView.from_option(IMAGE)
SAVED_LOGITS_SCRIPT = """
import sys
sys.modules["torch"] = None
import numpy as np
from mmseg_polyp.field_of_view import FieldOfView
from mmseg_polyp.streaming import Postprocessor, TrackRule

postprocessor = Postprocessor(0.5, TrackRule(start_threshold=0.999, keep_threshold=0.9))
view = FieldOfView.from_option(np.zeros((40, 60, 3), np.uint8))
for logits in np.load("logits.npy"):
    print(postprocessor.process_frame(logits, view, np.zeros((8, 8), np.uint8)).mask.sum())
"""


def test_postprocessor_tracks_saved_logits_without_torch():
    np.save("logits.npy", [np.full((8, 8), value, np.float32) for value in (4, 11, 4)])
    output = subprocess.check_output([sys.executable, "-c", SAVED_LOGITS_SCRIPT], text=True)
    assert output.split() == ["0", "2400", "2400"]


def test_output_is_background_outside_field_of_view():
    view = FieldOfView.from_option(IMAGE, (10, 5, 30, 20))
    segmentation = Postprocessor().process_frame(np.full((8, 8), 2, np.float32), view)
    expected_mask = np.zeros((40, 60), bool)
    expected_mask[5:25, 10:40] = True
    np.testing.assert_array_equal(segmentation.mask, expected_mask)
    expected_logits = np.where(expected_mask, 2, BACKGROUND_LOGIT)
    np.testing.assert_allclose(segmentation.frame_logits, expected_logits, atol=1e-5)


@pytest.mark.parametrize(("threshold", "expected_area"), [(0.7, 2400), (0.75, 0)])
def test_threshold_applies_to_probability(threshold, expected_area):
    logits = np.ones((8, 8), np.float32)  # The probability is 0.731.
    assert Postprocessor(threshold).process_frame(logits, FULL_VIEW).mask.sum() == expected_area


def test_torch_and_opencv_upsampling_agree():
    logits = np.random.default_rng(0).normal(size=(8, 8)).astype(np.float32)
    expected = Postprocessor(upsample_with_torch=True).process_frame(logits, FULL_VIEW)
    actual = Postprocessor().process_frame(logits, FULL_VIEW)
    np.testing.assert_allclose(actual.view_logits, expected.view_logits, atol=1e-5)


def test_align_corners_interpolates_between_corner_pixels():
    logits = np.array([[0, 59], [0, 59]], np.float32)
    segmentation = Postprocessor(align_corners=True).process_frame(logits, FULL_VIEW)
    np.testing.assert_allclose(segmentation.view_logits[0], np.arange(60), atol=1e-4)


def test_tracking_requires_gray_input():
    postprocessor = Postprocessor(track_rule=TrackRule(0.999, 0.9))
    with pytest.raises(ValueError, match="gray is required"):
        postprocessor.process_frame(np.zeros((8, 8), np.float32), FULL_VIEW)
