"""Label Studio's brush masks: the run-length encoding in its JSON, and its PNG or NumPy export."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from mmseg_polyp.fileio.images import read_pixels
from mmseg_polyp.fileio.masks import flatten_alpha

from .annotations import ImageSize, parse_integer, require_image_size
from .labels import normalize_label
from .shapes import Shape

# The fields after `by` are the annotator, the name of the control tag, the label and a counter.
BRUSH_FILE_PATTERN = re.compile(
    r"task-(?P<task>\d+)-annotation-(?P<annotation>\d+)-by-[^-]*-[^-]+-(?P<label>.+)-\d+\.(png|npy)"
)
CHANNEL_COUNT = 4

# The shapes of each annotation of each task, by their ids.
type BrushFiles = dict[str, dict[str, list[Shape]]]


def index_brush_files(paths: Iterable[Path]) -> BrushFiles:
    """Create a shape for each of ``paths`` that is named like a file of the brush export."""
    brush_files: BrushFiles = defaultdict(lambda: defaultdict(list))
    for path in paths:
        match = BRUSH_FILE_PATTERN.fullmatch(path.name)
        if match:
            shape = Shape(normalize_label(match["label"]), str(path), partial(_read_file, path))
            brush_files[match["task"]][match["annotation"]].append(shape)
    return brush_files


def decode_brush_rle(rle: Sequence[int], image_size: ImageSize) -> np.ndarray:
    """Decode the bit-packed runs of an RGBA image to the (H, W) boolean mask of its alpha."""
    reader = _BitReader(bytes(parse_integer(value, "each value of rle") for value in rle))
    width, height = image_size
    value_count = reader.read_integer(32)
    if value_count != CHANNEL_COUNT * width * height:
        raise ValueError(f"rle has {value_count:,} values, expected 4 x {width} x {height}")
    word_size = reader.read_integer(5) + 1
    length_sizes = [reader.read_integer(4) + 1 for _ in range(4)]
    values = np.zeros(value_count, np.uint8)
    start = 0
    while start < value_count:
        is_repeated = reader.read_integer(1)
        length = reader.read_integer(length_sizes[reader.read_integer(2)]) + 1
        end = min(start + length, value_count)
        if is_repeated:
            values[start:end] = reader.read_integer(word_size)
        else:
            values[start:end] = [reader.read_integer(word_size) for _ in range(end - start)]
        start = end
    return _binarize_alpha(values.reshape(height, width, CHANNEL_COUNT)[..., -1])


class _BitReader:
    """Reads big-endian unsigned integers of any bit length."""

    def __init__(self, content: bytes):
        self._content = content
        self._position = 0

    def read_integer(self, bit_count: int) -> int:
        start_byte = self._position // 8
        self._position += bit_count
        end_byte = (self._position + 7) // 8
        if end_byte > len(self._content):
            raise ValueError("rle is truncated")
        value = int.from_bytes(self._content[start_byte:end_byte])
        return (value >> (-self._position % 8)) & ((1 << bit_count) - 1)


def _read_file(path: Path, image_size: ImageSize) -> np.ndarray:
    if path.suffix == ".npy":
        alpha = np.load(path, mmap_mode="r", allow_pickle=False)
    else:
        alpha = flatten_alpha(read_pixels(path))
    if alpha.ndim != 2:
        raise ValueError(f"a brush mask must have one channel, got the shape {alpha.shape}")
    require_image_size((alpha.shape[1], alpha.shape[0]), image_size, path)
    return _binarize_alpha(np.asarray(alpha))


def _binarize_alpha(alpha: np.ndarray) -> np.ndarray:
    """Threshold an antialiased stroke, which need not be opaque, at half its opacity."""
    return alpha > alpha.max() // 2
