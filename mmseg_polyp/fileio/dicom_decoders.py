"""A pydicom plugin that decodes lossless JPEG and JPEG-LS, which Pillow cannot, with imagecodecs.

The names ``DECODER_DEPENDENCIES`` and ``is_available`` are pydicom's plugin interface.
"""

from functools import cache
from typing import Any

import numpy as np
from pydicom import uid
from pydicom.pixels import get_decoder

DECODER_DEPENDENCIES = dict.fromkeys(
    (uid.JPEGLossless, uid.JPEGLosslessSV1, *uid.JPEGLSTransferSyntaxes), ("imagecodecs",)
)


@cache
def register_lossless_decoders() -> None:
    """Add this plugin to pydicom's decoders, once."""
    for transfer_syntax in DECODER_DEPENDENCIES:
        get_decoder(transfer_syntax).add_plugin("mmseg_polyp", (__name__, "decode_frame"))


def is_available(transfer_syntax: str) -> bool:
    """Return whether :func:`decode_frame` supports ``transfer_syntax``."""
    return transfer_syntax in DECODER_DEPENDENCIES


def decode_frame(encoded_frame: bytes, runner: Any) -> bytes:
    """Decode one frame to interleaved samples, without converting its color space."""
    import imagecodecs

    if runner.transfer_syntax in uid.JPEGLSTransferSyntaxes:
        pixels = imagecodecs.jpegls_decode(encoded_frame)
    else:
        color_space = "RGB" if runner.samples_per_pixel == 3 else "GRAYSCALE"
        pixels = imagecodecs.jpeg8_decode(
            encoded_frame, colorspace=color_space, outcolorspace=color_space
        )
    runner.set_option("planar_configuration", 0)
    return np.ascontiguousarray(pixels, runner.pixel_dtype).tobytes()
