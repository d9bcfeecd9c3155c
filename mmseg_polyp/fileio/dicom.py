"""Read the pixels and frame times of DICOM files.

Only the tags in ``HEADER_KEYWORDS`` are parsed, so no patient tag can reach a message or an output.
pydicom is imported when the first DICOM file is opened.
"""

import io
import os
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction
from itertools import accumulate
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from mmseg_polyp.errors import PolypError

from .images import check_image_size

DICOM_SUFFIXES = (".dcm", ".dicom")
PREAMBLE_BYTES = 128
MAGIC = b"DICM"
# The tag, the value representation and the length of the Pixel Data element.
ELEMENT_HEADER_BYTES = 12
ITEM_HEADER_BYTES = 8
HEADER_KEYWORDS = (
    *("Rows", "Columns", "NumberOfFrames", "PixelAspectRatio"),
    *("FrameTime", "FrameTimeVector", "CineRate", "RecommendedDisplayFrameRate"),
)
MAX_FRAME_COUNT = 10_000_000


class DicomHeader(NamedTuple):
    """The properties of a DICOM file that are available without decoding it.

    Attributes:
        frame_count: 0 for a file with no image, such as a DICOMDIR or a report.
        is_mpeg: Whether the pixel data is an MPEG-2, H.264 or HEVC stream.
        frame_intervals: The seconds from each frame to the next. Empty if the file states none.
        pixel_aspect_ratio: The width of a pixel divided by its height.
    """

    frame_count: int
    is_mpeg: bool
    frame_intervals: Sequence[Fraction]
    pixel_aspect_ratio: Fraction

    @property
    def is_video(self) -> bool:
        """Whether the frames have times."""
        return self.is_mpeg or (self.frame_count > 1 and bool(self.frame_intervals))


def is_dicom(path: Path) -> bool:
    """Return whether ``path`` is a regular file with DICOM's signature, regardless of its name."""
    if not path.is_file():
        return False
    try:
        with path.open("rb") as file:
            file.seek(PREAMBLE_BYTES)
            return file.read(len(MAGIC)) == MAGIC
    except OSError:
        return False


def read_dicom_header(path: Path) -> DicomHeader:
    """Read the frame count and the timing of the DICOM file ``path``."""
    from pydicom.uid import MPEGTransferSyntaxes

    with _open_dicom(path) as file:
        dataset = _read_header_tags(file)
        is_mpeg = dataset.file_meta.TransferSyntaxUID in MPEGTransferSyntaxes
        if not dataset.get("Rows") and not is_mpeg:
            return DicomHeader(0, False, (), Fraction(1))
        check_image_size(dataset.get("Columns") or 0, dataset.get("Rows") or 0, path)
        frame_count = int(dataset.get("NumberOfFrames") or 1)
        if not 0 < frame_count <= MAX_FRAME_COUNT:
            raise ValueError(f"NumberOfFrames must be 1 to {MAX_FRAME_COUNT:,}, got {frame_count}")
        height, width = dataset.get("PixelAspectRatio") or (1, 1)
        return DicomHeader(
            frame_count,
            is_mpeg,
            _get_frame_intervals(dataset, frame_count),
            Fraction(int(width) or 1, int(height) or 1),
        )


def read_dicom_image(path: Path, frame_index: int = 0) -> np.ndarray:
    """Read one frame of a DICOM file that is not MPEG, as (H, W, 3) RGB uint8."""
    [image] = iter_dicom_images(path, [frame_index])
    return image


def iter_dicom_images(path: Path, frame_indices: Sequence[int]) -> Iterator[np.ndarray]:
    """Yield the frames at the increasing ``frame_indices``, as (H, W, 3) RGB uint8.

    Raises:
        PolypError: At the first frame that is missing or cannot be decoded.
    """
    from pydicom import Dataset, dcmread, uid
    from pydicom.pixels import iter_pixels

    from .dicom_decoders import register_lossless_decoders

    register_lossless_decoders()
    header = read_dicom_header(path)
    # Given indices, pydicom searches the file from its start for each frame.
    indices = None if len(frame_indices) == header.frame_count else frame_indices
    decoded_count = 0
    with _open_dicom(path) as file:
        source: Any = file
        pixel_tags = Dataset()
        if (
            _read_header_tags(file).file_meta.TransferSyntaxUID
            == uid.DeflatedExplicitVRLittleEndian
        ):
            # pydicom cannot stream a deflated file.
            source = pixel_tags = dcmread(path)
        for pixels in iter_pixels(source, ds_out=pixel_tags, indices=indices):
            if decoded_count == len(frame_indices):
                raise ValueError(f"it has more frames than NumberOfFrames, {header.frame_count}")
            yield _convert_to_rgb(pixels, pixel_tags)
            decoded_count += 1
        if decoded_count < len(frame_indices):
            raise EOFError(f"it is cut short at frame {decoded_count} of {len(frame_indices)}")


@contextmanager
def open_mpeg_stream(path: Path) -> Iterator[io.RawIOBase]:
    """Open the video that is the pixel data of ``path`` as a seekable file, without copying it.

    Raises:
        PolypError: On exit, if the file ends before the video does.
    """
    from pydicom.encaps import parse_basic_offsets, parse_fragments

    with _open_dicom(path) as file:
        _read_header_tags(file)
        file.seek(ELEMENT_HEADER_BYTES, os.SEEK_CUR)
        parse_basic_offsets(file)
        _, item_offsets = parse_fragments(file)
        fragments = []
        for item_offset in item_offsets:
            file.seek(item_offset + ITEM_HEADER_BYTES - 4)
            length = int.from_bytes(file.read(4), "little")
            fragments.append(range(file.tell(), file.tell() + length))
        if not fragments:
            raise EOFError("it has no pixel data")
    with path.open("rb", buffering=0) as raw_file:
        yield _FragmentReader(raw_file, fragments)
    # A complete file has a delimiter item after its last fragment.
    if fragments[-1].stop + ITEM_HEADER_BYTES > path.stat().st_size:
        raise PolypError(f"{path} is cut short or damaged")


class _FragmentReader(io.RawIOBase):
    """Reads the byte ranges ``fragments`` of ``file`` as one contiguous file."""

    def __init__(self, file: io.FileIO, fragments: Sequence[range]):
        self._file = file
        self._fragments = fragments
        self._start_positions = [0, *accumulate(map(len, fragments))]
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        origins = {os.SEEK_CUR: self._position, os.SEEK_END: self._start_positions[-1]}
        self._position = max(origins.get(whence, 0) + offset, 0)
        return self._position

    def readinto(self, buffer: Any) -> int:
        index = bisect_right(self._start_positions, self._position) - 1
        if index >= len(self._fragments):
            return 0
        remainder = self._fragments[index][self._position - self._start_positions[index] :]
        self._file.seek(remainder.start)
        byte_count = self._file.readinto(memoryview(buffer)[: len(remainder)])
        self._position += byte_count
        return byte_count


@contextmanager
def _open_dicom(path: Path) -> Iterator[BinaryIO]:
    """Open ``path``, and convert the errors within the context to a ``PolypError``."""
    try:
        with path.open("rb") as file:
            yield file
    except PolypError, MemoryError:
        raise
    # For a malformed file, pydicom and its decoders raise a dozen unrelated exception types.
    except Exception as error:
        reason = " ".join(str(getattr(error, "strerror", None) or error).split())
        raise PolypError(f"cannot read the DICOM file {path}: {reason}") from error


def _read_header_tags(file: BinaryIO) -> Any:
    """Parse ``HEADER_KEYWORDS``, and leave ``file`` at the Pixel Data element."""
    from pydicom import dcmread

    return dcmread(file, stop_before_pixels=True, specific_tags=list(HEADER_KEYWORDS))


def _get_frame_intervals(dataset: Any, frame_count: int) -> list[Fraction]:
    # Each value is the milliseconds since the previous frame, so the first is 0.
    vector = np.ravel(dataset.get("FrameTimeVector") or [])
    if len(vector) == frame_count > 1 and min(vector[1:]) > 0:
        intervals = [_convert_to_seconds(milliseconds) for milliseconds in vector[1:]]
        return [*intervals, intervals[-1]]
    if (dataset.get("FrameTime") or 0) > 0:
        return [_convert_to_seconds(dataset.FrameTime)] * frame_count
    frame_rate = int(dataset.get("CineRate") or dataset.get("RecommendedDisplayFrameRate") or 0)
    return [Fraction(1, frame_rate)] * frame_count if frame_rate > 0 else []


def _convert_to_seconds(milliseconds: float) -> Fraction:
    return Fraction(max(round(milliseconds * 1000), 1), 1_000_000)


def _convert_to_rgb(pixels: np.ndarray, pixel_tags: Any) -> np.ndarray:
    """Convert a decoded (H, W) or (H, W, 3) frame, in which pydicom has converted YBR to RGB."""
    from pydicom.pixels import apply_color_lut

    bit_depth = pixel_tags.BitsStored
    if pixel_tags.PhotometricInterpretation == "PALETTE COLOR":
        pixels = apply_color_lut(pixels, pixel_tags)[..., :3]
        bit_depth = 8 * pixels.itemsize
    if pixels.dtype != np.uint8 or bit_depth != 8:
        minimum = -(2 ** (bit_depth - 1)) if pixels.dtype.kind == "i" else 0
        scaled = (pixels.astype(np.float32) - minimum) * (255 / (2**bit_depth - 1))
        pixels = np.rint(scaled).clip(0, 255).astype(np.uint8)
    if pixel_tags.PhotometricInterpretation == "MONOCHROME1":
        pixels = 255 - pixels
    if pixels.ndim == 2:
        pixels = np.repeat(pixels[..., None], 3, axis=2)
    return np.require(pixels, requirements=["C", "W"])
