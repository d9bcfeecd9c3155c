import subprocess
import sys
from unittest.mock import patch

import numpy as np
import pytest
from helpers import generate_frames
from hypothesis import example, given
from hypothesis import strategies as st
from PIL import Image

from mmseg_polyp.utils.resizing import (
    convert_to_batch,
    resize_batch,
    resize_image,
    resize_image_fast,
    resize_labels,
)

[IMAGE] = generate_frames(1, (64, 48))
MASK = np.pad(np.ones((20, 27), np.uint8), ((5, 23), (11, 26)))
IMAGE_SIZES = st.tuples(st.integers(1, 400), st.integers(1, 400))
LABEL_SIZES = st.tuples(st.integers(32, 150), st.integers(24, 150))


def generate_noise(size, channel_count=3):
    shape = size[1], size[0], channel_count
    return np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)


@given(st.tuples(st.integers(8, 150), st.integers(8, 150)))
def test_resize_image_approximates_pillow(size):
    expected = np.asarray(Image.fromarray(IMAGE).resize(size, Image.Resampling.BILINEAR), int)
    assert np.abs(resize_image(IMAGE, size) - expected).max() <= 2


@given(IMAGE_SIZES, IMAGE_SIZES, st.sampled_from([1, 3]))
@example((1350, 1080), (352, 352), 3)
@example((1920, 1080), (256, 256), 3)
@example((352, 500), (352, 352), 3)
def test_resize_image_without_torch_equals_torch_kernel(input_size, output_size, channel_count):
    image = generate_noise(input_size, channel_count)
    expected = resize_batch(convert_to_batch(image), output_size)[0].permute(1, 2, 0).numpy()
    with patch.dict(sys.modules, torch=None):
        actual = resize_image(image, output_size)
    np.testing.assert_array_equal(actual, expected, strict=True)


def test_resize_image_does_not_import_torch():
    script = (
        "import sys, numpy; from mmseg_polyp.utils.resizing import resize_image;"
        "resize_image(numpy.zeros((9, 9, 3), 'u1'), (4, 4)); print('torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"


@given(LABEL_SIZES)
def test_resize_labels_preserves_area_of_each_label(size):
    labels = MASK.copy()
    labels[35:44, 50:59] = 2
    labels[:4] = 255
    resized = resize_labels(labels, size)
    assert set(np.unique(resized)) == {0, 1, 2, 255}
    for label in (1, 2, 255):
        assert (resized == label).mean() == pytest.approx((labels == label).mean(), abs=0.03)


@given(LABEL_SIZES)
def test_resize_labels_equals_thresholded_resize_image(size):
    coverage = resize_image(MASK[..., None] * np.uint8(255), size)[..., 0]
    np.testing.assert_array_equal(resize_labels(MASK, size), coverage > 127)


@pytest.mark.parametrize("size", [(1350, 1080), (512, 378), (1900, 300), (200, 150)])
def test_resize_image_fast_attenuates_noise_like_resize_image(size):
    noise = generate_noise(size)
    ratio = resize_image_fast(noise, (256, 256)).std() / resize_image(noise, (256, 256)).std()
    assert 0.8 < ratio < 1.25
