from fractions import Fraction
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmseg_polyp.field_of_view import FieldOfView
from mmseg_polyp.fileio.video_reader import FrameTiming, read_video
from mmseg_polyp.fileio.video_writer import VideoWriter, convert_to_yuv420


@given(st.lists(st.integers(0, 5), min_size=4, max_size=4))
def test_convert_to_yuv420_equals_full_frame_conversion(margins):
    left, top, right, bottom = margins
    frame = np.random.default_rng(0).integers(256, size=(14, 20, 3), dtype=np.uint8)
    view = FieldOfView.from_option(frame, (left, top, 20 - left - right, 14 - top - bottom))
    expected = cv2.cvtColor(view.paste(view.crop(frame)), cv2.COLOR_RGB2YUV_I420)
    assert np.array_equal(convert_to_yuv420(view.crop(frame), view), expected)


@pytest.mark.parametrize(
    ("downscale", "expected_shape"), [(1, (68, 100)), (2, (34, 50)), (3, (22, 34))]
)
def test_video_has_even_size_and_crop_at_view_box(downscale, expected_shape):
    frame = np.full((67, 99, 3), 200, np.uint8)
    view = FieldOfView.from_option(frame, (37, 13, 62, 54))
    timing = FrameTiming(Fraction(0), Fraction(1, 25), Fraction(1))
    writer = VideoWriter(Path("a.mp4"), view, timing, downscale)
    writer.write(view.crop(frame), view, timing)
    writer.close()
    [decoded] = read_video(Path("a.mp4"))
    assert decoded.image.shape[:2] == expected_shape
    box = cv2.boundingRect((decoded.image[..., 1] > 100).view(np.uint8))
    assert box == pytest.approx(np.divide(view.box, downscale), abs=1)
