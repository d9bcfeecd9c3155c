"""Decode a video file frame by frame."""

import logging
import math
from array import array
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from fractions import Fraction
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np

from mmseg_polyp.errors import PolypError

from .dicom import DicomHeader, is_dicom, iter_dicom_images, open_mpeg_stream, read_dicom_header
from .images import MAX_PIXELS, check_image_size
from .packets import decode_packets, read_packets
from .video_streams import list_main_streams

# fmt: off
VIDEO_SUFFIXES = {
    ".264", ".265", ".3gp", ".asf", ".avc", ".avi", ".divx", ".dv", ".f4v", ".flv", ".gxf",
    ".h264", ".h265", ".hevc", ".ivf", ".m2t", ".m2ts", ".m2v", ".m4v", ".mj2", ".mjpeg", ".mjpg",
    ".mkv", ".mod", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".mxf", ".nut", ".ogv", ".qt", ".rm",
    ".rmvb", ".tod", ".ts", ".vob", ".webm", ".wmv", ".wtv", ".y4m",
}
# fmt: on
# With these demuxers, FFmpeg renders any text file as terminal output.
TEXT_FORMATS = ("tty", "bin", "xbin", "adf", "idf")
# FFmpeg receives a file object and may open nothing, since a playlist can name files or URLs.
OPEN_OPTIONS = dict(protocol_whitelist="none", max_pixels=str(MAX_PIXELS))
UNSPECIFIED_COLORSPACE = 2
DEFAULT_FRAME_RATE = 25


@dataclass(frozen=True)
class TimeRange:
    """A selection of the frames of a video.

    Attributes:
        start: The inclusive start time, in seconds.
        end: The exclusive end time, in seconds, or None for the end of the video.
        every: The stride between selected frames.
    """

    start: float = 0
    end: float | None = None
    every: int = 1

    def __post_init__(self) -> None:
        if not (0 <= self.start < self.stop and self.every >= 1):
            raise PolypError(
                "expected 0 <= start < end and every >= 1, "
                f"got start={self.start}, end={self.end}, every={self.every}"
            )

    @property
    def stop(self) -> float:
        """``end``, or infinity if that is None."""
        return math.inf if self.end is None else self.end


FULL_TIME_RANGE = TimeRange()


class FrameTiming(NamedTuple):
    """The presentation parameters of a frame.

    Attributes:
        timestamp: The time since the first frame, in seconds.
        duration: The display duration, in seconds.
        pixel_aspect_ratio: The width of a pixel divided by its height.
    """

    timestamp: Fraction
    duration: Fraction
    pixel_aspect_ratio: Fraction


class VideoFrame(NamedTuple):
    """An upright (H, W, 3) RGB image, with its index and timing in the full video."""

    image: np.ndarray
    frame_index: int
    timing: FrameTiming


class DecodedFrame(NamedTuple):
    """A frame in the decoder's pixel format. Dropped frames are never converted to RGB."""

    frame: av.VideoFrame
    frame_index: int
    timing: FrameTiming

    def to_rgb(self) -> VideoFrame:
        """Convert the frame to RGB, and apply its display rotation and mirroring."""
        image, is_transposed = _apply_display_matrix(_convert_to_rgb(self.frame), self.frame)
        timing = self.timing
        if is_transposed:
            timing = timing._replace(pixel_aspect_ratio=1 / timing.pixel_aspect_ratio)
        return VideoFrame(image, self.frame_index, timing)


def count_frames(path: Path, time_range: TimeRange = FULL_TIME_RANGE) -> int:
    """Estimate the number of frames in ``time_range``, from the header or else the packets."""
    header = _read_non_mpeg_dicom_header(path)
    if header:
        return len(_select_dicom_frames(header, time_range))
    with open_video(path) as container:
        stream = list_main_streams(container)[0]
        frame_rate = _get_frame_rate(stream)
        duration = (container.duration or 0) / av.time_base
        frame_count = stream.frames or round(duration * (stream.average_rate or 0))
        if not frame_count:
            with suppress(av.FFmpegError):
                for packet in container.demux(stream):
                    if packet.size:
                        frame_count += 1
    stop_index = min(frame_count, time_range.stop * frame_rate)
    return max(math.ceil((stop_index - time_range.start * frame_rate) / time_range.every), 0)


def read_video(path: Path, time_range: TimeRange = FULL_TIME_RANGE) -> Iterator[VideoFrame]:
    """Yield the frames of ``path`` in ``time_range``.

    Raises:
        PolypError: If the file is truncated or corrupt, after yielding every decodable frame.
    """
    header = _read_non_mpeg_dicom_header(path)
    if header:
        yield from _read_dicom_frames(path, header, time_range)
        return
    with open_video(path) as container:
        yield from map(DecodedFrame.to_rgb, decode_frames(container, path, time_range))


@contextmanager
def open_video(path: Path) -> Iterator[av.container.InputContainer]:
    """Open a self-contained video file. References to other files or URLs are not followed."""
    options = dict(OPEN_OPTIONS)
    with ExitStack() as stack:
        if is_dicom(path):
            file = stack.enter_context(open_mpeg_stream(path))
            frame_intervals = read_dicom_header(path).frame_intervals
            if frame_intervals:
                # FFmpeg applies this only to an elementary stream, which has no timestamps.
                options["framerate"] = str(1 / frame_intervals[0])
        else:
            try:
                file = stack.enter_context(path.open("rb", buffering=0))
            except OSError as error:
                raise PolypError(f"cannot read {path}: {error.strerror}") from error
        yield stack.enter_context(open_container(file, path, options=options))


def open_container(file: Any, source: object, **options: Any) -> av.container.InputContainer:
    """Call ``av.open``, and require a video stream whose frames are within ``MAX_PIXELS``.

    Args:
        file: A file object, or the address of a capture device.
        source: The name to use in error messages.
        **options: Keyword arguments of ``av.open``.
    """
    try:
        container = av.open(file, "r", **options)
    except (av.FFmpegError, OSError) as error:
        raise PolypError(f"cannot read {source}: it is damaged, or contains no video") from error
    streams = list_main_streams(container)
    if not streams or container.format.name in TEXT_FORMATS:
        raise PolypError(f"{source} contains no video stream that can be decoded")
    decoder = streams[0].codec_context
    if not decoder.width:
        raise PolypError(f"{source} is damaged, or its frames exceed {MAX_PIXELS:,} pixels")
    check_image_size(decoder.width, decoder.height, source)
    decoder.options = dict(max_pixels=str(MAX_PIXELS))
    return container


def decode_frames(
    container: av.container.InputContainer, source: object, time_range: TimeRange
) -> Iterator[DecodedFrame]:
    """Yield the frames in ``time_range``, with their indices and timestamps in the full video.

    Args:
        container: The result of :func:`open_container`.
        source: The name to use in error messages.
        time_range: The frames to select.
    """
    stream: Any
    stream, *other_streams = list_main_streams(container)
    if other_streams:
        logging.getLogger("mmseg_polyp").warning(
            f"{source} has {len(other_streams) + 1} video streams: reading only the main one, "
            f"stream {stream.index} ({stream.codec_context.width} x "
            f"{stream.codec_context.height})"
        )
    frame_interval = 1 / _get_frame_rate(stream)
    pixel_aspect_ratio = _convert_to_fraction(stream.sample_aspect_ratio or 1)
    scanned_timestamps = array("q")
    packets = read_packets(stream, frame_interval, time_range.start, scanned_timestamps)
    time_offset = None  # The stream time of the first frame.
    timestamp = -frame_interval
    first_error_time = None
    frame_index = 0
    in_range_count = 0
    for frame in decode_packets(packets, stream, source):
        # The decoder conceals errors within a frame, and only sets `is_corrupt`.
        is_corrupt = frame is None or frame.is_corrupt
        if (
            is_corrupt
            and first_error_time is None
            and timestamp + frame_interval >= time_range.start
        ):
            first_error_time = max(timestamp, Fraction(0))
        if frame is None:
            continue
        check_image_size(frame.width, frame.height, source)
        if scanned_timestamps and time_offset is None:
            time_offset = min(scanned_timestamps) * stream.time_base
            frame_index = sum(pts < frame.pts for pts in scanned_timestamps)

        # AVI stores no presentation timestamps, and FFmpeg's guesses are wrong around a gap. A
        # frame is shown at the decoding timestamp of the packet that releases it.
        frame_time = frame.dts if container.format.name == "avi" else frame.pts
        if frame_time is None:
            stream_time = timestamp + frame_interval + (time_offset or 0)
        else:
            stream_time = frame_time * stream.time_base
        if time_offset is None:
            time_offset = stream_time
        if stream_time - time_offset > timestamp:
            timestamp = stream_time - time_offset
        else:
            timestamp += frame_interval

        if float(timestamp) >= time_range.stop:
            break
        if float(timestamp) >= time_range.start:
            if in_range_count % time_range.every == 0:
                duration = frame.duration * stream.time_base if frame.duration else frame_interval
                timing = FrameTiming(timestamp, duration * time_range.every, pixel_aspect_ratio)
                yield DecodedFrame(frame, frame_index, timing)
            in_range_count += 1
        frame_index += 1

    if first_error_time is not None:
        raise PolypError(
            f"{source} is damaged from about {float(first_error_time):.1f} s: "
            "some frames are corrupt or missing"
        )
    if time_offset is None:
        raise PolypError(f"{source} contains no frame that can be decoded")
    if in_range_count == 0:
        raise _create_empty_range_error(source, time_range)


def _read_non_mpeg_dicom_header(path: Path) -> DicomHeader | None:
    """Return the header of a DICOM video that FFmpeg cannot decode, and None for other videos."""
    if not is_dicom(path):
        return None
    header = read_dicom_header(path)
    if not header.is_video:
        raise PolypError(f"{path} is a DICOM file with no video: it has no frames with a FrameTime")
    return None if header.is_mpeg else header


def _select_dicom_frames(header: DicomHeader, time_range: TimeRange) -> dict[int, FrameTiming]:
    """Map the index of each frame in ``time_range`` to its timing."""
    timestamps = accumulate(header.frame_intervals[:-1], initial=Fraction(0))
    timings = [
        (index, FrameTiming(timestamp, interval * time_range.every, header.pixel_aspect_ratio))
        for index, (timestamp, interval) in enumerate(
            zip(timestamps, header.frame_intervals, strict=True)
        )
        if time_range.start <= float(timestamp) < time_range.stop
    ]
    return dict(timings[:: time_range.every])


def _read_dicom_frames(
    path: Path, header: DicomHeader, time_range: TimeRange
) -> Iterator[VideoFrame]:
    timings = _select_dicom_frames(header, time_range)
    if not timings:
        raise _create_empty_range_error(path, time_range)
    images = iter_dicom_images(path, list(timings))
    for image, (frame_index, timing) in zip(images, timings.items(), strict=True):
        yield VideoFrame(image, frame_index, timing)


def _create_empty_range_error(source: object, time_range: TimeRange) -> PolypError:
    return PolypError(
        f"{source} contains no frame between start={time_range.start} and end={time_range.end}"
    )


def _get_frame_rate(stream: Any) -> Fraction:
    return _convert_to_fraction(stream.guessed_rate or stream.average_rate or DEFAULT_FRAME_RATE)


def _convert_to_fraction(ratio: Any) -> Fraction:
    """Convert PyAV's rational type, which lacks some arithmetic operators."""
    return Fraction(ratio.numerator, ratio.denominator)


def _convert_to_rgb(frame: av.VideoFrame) -> np.ndarray:
    # Players assume BT.709 for untagged HD video, whereas FFmpeg assumes BT.601.
    is_hd = frame.width >= 1280 or frame.height > 576
    if is_hd and frame.colorspace == UNSPECIFIED_COLORSPACE and "yuvj" not in frame.format.name:
        return frame.to_ndarray(format="rgb24", src_colorspace="ITU709")
    return frame.to_ndarray(format="rgb24")


def _apply_display_matrix(image: np.ndarray, frame: av.VideoFrame) -> tuple[np.ndarray, bool]:
    """Orient ``image`` as ``frame`` specifies. Also return whether its axes were swapped."""
    side_data = frame.side_data.get("DISPLAYMATRIX")
    if side_data is None:
        return image, False
    # The pixel (x, y) is displayed at (x, y) @ matrix. A rotation angle would omit mirroring.
    matrix = np.frombuffer(bytes(side_data), np.int32).reshape(3, 3).tolist()
    is_transposed = abs(matrix[0][1]) > abs(matrix[0][0])
    if is_transposed:
        image = image.swapaxes(0, 1)
        x_scale, y_scale = matrix[1][0], matrix[0][1]
    else:
        x_scale, y_scale = matrix[0][0], matrix[1][1]
    if x_scale < 0:
        image = image[:, ::-1]
    if y_scale < 0:
        image = image[::-1]
    return np.ascontiguousarray(image), is_transposed
