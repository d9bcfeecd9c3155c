import cv2
import numpy as np
import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st

from mmseg_polyp.utils.resizing import resize_image, resize_image_fast
from mmseg_polyp.utils.tensor_resizing import TENSOR_RESIZE_FACTORIES

ARRAY_RESIZES = dict(smooth=resize_image, quick=resize_image_fast, bilinear=cv2.resize)


def compute_differences(mode, input_size, size, device="cpu"):
    """Return the absolute differences between the tensor and the array resize of random noise."""
    image = np.random.default_rng(0).integers(256, size=(*input_size[::-1], 3), dtype=np.uint8)
    resize = TENSOR_RESIZE_FACTORIES[mode](input_size, size, torch.device(device))
    actual = (
        resize(torch.from_numpy(image).to(device).permute(2, 0, 1)).permute(1, 2, 0).cpu().numpy()
    )
    return np.abs(actual - ARRAY_RESIZES[mode](image, size))


@pytest.mark.parametrize("mode", ARRAY_RESIZES)
@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    input_size=st.tuples(st.integers(1, 300), st.integers(1, 300)),
    size=st.tuples(st.integers(32, 70), st.integers(32, 70)),
)
@example(input_size=(1100, 600), size=(32, 32))
@example(input_size=(64, 64), size=(32, 32))
@example(input_size=(40, 40), size=(40, 40))
def test_tensor_resize_matches_array_resize(mode, input_size, size):
    differences = compute_differences(mode, input_size, size)
    assert differences.max() <= 1
    assert differences.mean() < 0.005


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize(
    ("mode", "input_size", "size"),
    [("smooth", (1158, 1008), (352, 352)), ("quick", (720, 576), (256, 256))],
)
def test_typical_frame_sizes_give_identical_pixels(mode, input_size, size, device):
    assert not compute_differences(mode, input_size, size, device).any()
