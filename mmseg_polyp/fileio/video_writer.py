"""Encode a video that browsers can play."""

from contextlib import suppress
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np

from mmseg_polyp.field_of_view import Box, FieldOfView

from .video_reader import FrameTiming

TIME_BASE = Fraction(1, 90_000)
# Values of FFmpeg's AVColorSpace and AVColorRange.
BT601 = 6
LIMITED_RANGE = 1
# Black in the limited range.
BLACK_LUMA = 16
BLACK_CHROMA = 128
# The file consists of fragments until it is closed, so it also plays if it is never closed.
MUXER_OPTIONS = dict(movflags="hybrid_fragmented", frag_duration="1000000", flush_packets="1")


class VideoWriter:
    """Write an H.264 MP4 that preserves the timing of each frame and starts at time 0.

    Only 4:2:0 chroma plays in every browser, and it requires an even size. An odd width or height
    is therefore padded with one black column or row.

    Args:
        path: The output file.
        view: The field of view of the first frame. Its ``frame`` sets the size of the video.
        timing: The timing of the first frame.
        downscale: The integer by which the width and the height are divided.
    """

    def __init__(self, path: Path, view: FieldOfView, timing: FrameTiming, downscale: int = 1):
        path.parent.mkdir(parents=True, exist_ok=True)
        self.path = path
        self._downscale = downscale
        self._frame_size = view.frame.width, view.frame.height
        self._container = av.open(f"file:{path}", "w", "mp4", options=MUXER_OPTIONS)
        frame_rate = (1 / timing.duration).limit_denominator(1001)
        # Keyframes only, with a constant quantizer: half the encoding time, and no larger.
        options = dict(preset="ultrafast", qp="28", g="1")
        self._stream = self._container.add_stream("libx264", frame_rate, options)
        encoder = self._encoder = self._stream.codec_context
        output_frame = _downscale_box(view.frame, downscale)
        encoder.width = _round_up_to_even(output_frame.width)
        encoder.height = _round_up_to_even(output_frame.height)
        encoder.pix_fmt = "yuv420p"
        self._stream.time_base = encoder.time_base = TIME_BASE
        encoder.sample_aspect_ratio = timing.pixel_aspect_ratio
        encoder.colorspace = BT601
        encoder.color_range = LIMITED_RANGE
        self._start_time = timing.timestamp
        self._durations_by_pts: dict[int, int] = {}

    def write(self, crop: np.ndarray, view: FieldOfView, timing: FrameTiming) -> None:
        """Append a frame that is black except for the (h, w, 3) RGB ``crop`` at ``view.box``.

        Raises:
            av.FFmpegError: The file cannot be written. It is then closed.
        """
        if (view.frame.width, view.frame.height) != self._frame_size:
            crop = cv2.resize(view.paste(crop), self._frame_size, interpolation=cv2.INTER_AREA)
            view = FieldOfView.from_option(crop)
        if self._downscale > 1:
            crop, view = _downscale_crop(crop, view, self._downscale)
        frame = av.VideoFrame.from_numpy_buffer(convert_to_yuv420(crop, view), "yuv420p")
        frame.pts = round((timing.timestamp - self._start_time) / TIME_BASE)
        frame.time_base = TIME_BASE
        self._durations_by_pts[frame.pts] = round(timing.duration / TIME_BASE)
        try:
            self._encode_frame(frame)
        except av.FFmpegError:
            with suppress(av.FFmpegError):
                self._container.close()
            raise

    def close(self) -> None:
        """Flush the encoder and convert the fragments to a regular MP4 with one index."""
        try:
            self._encode_frame(None)
        finally:
            self._container.close()

    def _encode_frame(self, frame: av.VideoFrame | None) -> None:
        for packet in self._stream.encode(frame):
            packet.duration = self._durations_by_pts.pop(packet.pts)
            self._container.mux(packet)


def convert_to_yuv420(crop: np.ndarray, view: FieldOfView) -> np.ndarray:
    """Return the (3H / 2, W) I420 planes of ``view.paste(crop)``, for an (h, w, 3) RGB ``crop``.

    H and W are rounded up to even. OpenCV converts several times faster than FFmpeg, and the black
    area needs no conversion.
    """
    x, y, width, height = view.box
    # Each 2 x 2 block shares its chroma, so pad the crop to even coordinates.
    top, bottom, left, right = y % 2, (y + height) % 2, x % 2, (x + width) % 2
    if top or bottom or left or right:
        crop = cv2.copyMakeBorder(crop, top, bottom, left, right, cv2.BORDER_CONSTANT)
    crop_yuv = cv2.cvtColor(crop, cv2.COLOR_RGB2YUV_I420)
    if view.box == view.frame:
        return crop_yuv
    frame_width, frame_height = map(_round_up_to_even, (view.frame.width, view.frame.height))
    frame_yuv = np.empty((frame_height * 3 // 2, frame_width), np.uint8)
    luma, chroma = _split_planes(frame_yuv)
    luma[:] = BLACK_LUMA
    chroma[:] = BLACK_CHROMA
    crop_luma, crop_chroma = _split_planes(crop_yuv)
    x_start, x_stop = x - left, x + width + right
    y_start, y_stop = y - top, y + height + bottom
    luma[y_start:y_stop, x_start:x_stop] = crop_luma
    chroma[:, y_start // 2 : y_stop // 2, x_start // 2 : x_stop // 2] = crop_chroma
    return frame_yuv


def _downscale_crop(
    crop: np.ndarray, view: FieldOfView, factor: int
) -> tuple[np.ndarray, FieldOfView]:
    frame, box = _downscale_box(view.frame, factor), _downscale_box(view.box, factor)
    box = box._replace(
        x=min(box.x, frame.width - box.width), y=min(box.y, frame.height - box.height)
    )
    # OpenCV has a fast path for an exact integer ratio.
    crop = crop[: factor * box.height, : factor * box.width]
    crop = cv2.resize(crop, (box.width, box.height), interpolation=cv2.INTER_AREA)
    return crop, FieldOfView(frame, box)


def _downscale_box(box: Box, factor: int) -> Box:
    x, y, width, height = (value // factor for value in box)
    return Box(x, y, max(width, 1), max(height, 1))


def _round_up_to_even(length: int) -> int:
    return length + length % 2


def _split_planes(yuv: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """View (3H / 2, W) I420 data as (H, W) luma and (2, H / 2, W / 2) chroma."""
    height = len(yuv) * 2 // 3
    return yuv[:height], yuv[height:].reshape(2, height // 2, -1)
