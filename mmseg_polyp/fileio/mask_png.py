"""Encode binary masks as PNG. The zlib of OpenCV and Pillow takes over ten times as long."""

import struct
import zlib

import numpy as np
from isal import isal_zlib

PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
BIT_DEPTH = 8


def encode_mask(mask: np.ndarray) -> bytes:
    """Encode an (H, W) boolean mask as an 8-bit grayscale PNG with the values 0 and 255."""
    height, width = mask.shape
    # Each row starts with its filter type, and 0 is no filter.
    rows = np.empty((height, 1 + width), np.uint8)
    rows[:, 0] = 0
    # In uint8, -1 wraps around to 255.
    np.negative(mask.view(np.uint8), out=rows[:, 1:])
    # The color type, compression, filter and interlace methods are all 0.
    header = struct.pack(">IIB4x", width, height, BIT_DEPTH)
    chunks = [(b"IHDR", header), (b"IDAT", isal_zlib.compress(rows.data, 1)), (b"IEND", b"")]
    return PNG_SIGNATURE + b"".join(_pack_chunk(*chunk) for chunk in chunks)


def _pack_chunk(chunk_type: bytes, content: bytes) -> bytes:
    checksum = zlib.crc32(chunk_type + content)
    return struct.pack(">I", len(content)) + chunk_type + content + struct.pack(">I", checksum)
