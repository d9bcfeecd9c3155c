import io

import cv2
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image

from mmseg_polyp.fileio.mask_png import encode_mask


@given(arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=300)), st.booleans())
def test_pillow_and_opencv_decode_mask_as_0_and_255(mask, transpose):
    if transpose:
        mask = mask.T
    content = encode_mask(mask)
    Image.open(io.BytesIO(content)).verify()
    assert np.array_equal(Image.open(io.BytesIO(content)), 255 * mask)
    decoded = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED)
    assert np.array_equal(decoded, 255 * mask)
