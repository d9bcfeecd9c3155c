"""Read from a camera, a capture card or a pipe, which produces frames in real time."""

import re
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path

import av

from mmseg_polyp.errors import PolypError

from .video_reader import (
    DecodedFrame,
    TimeRange,
    VideoFrame,
    decode_frames,
    open_container,
    open_video,
)

CAMERA_PATTERN = re.compile(r"camera:(.+)")
# FFmpeg's input format and address template, by `sys.platform`.
CAPTURE_DRIVERS = {"darwin": ("avfoundation", "{}:none"), "win32": ("dshow", "video={}")}
DEFAULT_CAPTURE_DRIVER = ("v4l2", "/dev/video{}")
# The time to wait for a stalled source after the end of the time range.
STALL_TIMEOUT_SECONDS = 5


def is_live_source(path: Path) -> bool:
    """Return whether ``path`` is ``camera:N``, a device such as /dev/video0, or a named pipe."""
    return bool(CAMERA_PATTERN.fullmatch(str(path))) or path.is_char_device() or path.is_fifo()


class LiveSource:
    """A source that a background thread reads continuously, keeping only the latest frame.

    Args:
        path: A path for which :func:`is_live_source` is true.

    Attributes:
        dropped_frame_count: The number of frames that were replaced before they were consumed.
    """

    def __init__(self, path: Path):
        self.path = path
        self.dropped_frame_count = 0
        self._condition = threading.Condition()
        self._latest_frame: DecodedFrame | None = None
        self._is_finished = False
        self._error: Exception | None = None

    def iter_frames(self, time_range: TimeRange) -> Iterator[VideoFrame]:
        """Open the source, and yield the latest frame in ``time_range`` at each iteration."""
        # A stalled source blocks the reader thread, which must not prevent the process's exit.
        threading.Thread(target=self._read_frames, args=(time_range,), daemon=True).start()
        deadline = time.monotonic() + (time_range.end or 0) + STALL_TIMEOUT_SECONDS
        try:
            while True:
                with self._condition:
                    timeout = deadline - time.monotonic() if time_range.end else None
                    self._condition.wait_for(
                        lambda: self._latest_frame or self._is_finished, timeout
                    )
                    frame, self._latest_frame = self._latest_frame, None
                if frame is None:
                    break
                yield frame.to_rgb()
        finally:
            self._is_finished = True
        if self._error:
            raise self._error

    def _read_frames(self, time_range: TimeRange) -> None:
        try:
            with self._open_container() as container:
                for frame in decode_frames(container, self.path, time_range):
                    with self._condition:
                        if self._is_finished:
                            return
                        if self._latest_frame is not None:
                            self.dropped_frame_count += 1
                        self._latest_frame = frame
                        self._condition.notify()
        except Exception as error:
            self._error = error
        finally:
            with self._condition:
                self._is_finished = True
                self._condition.notify()

    def _open_container(self) -> AbstractContextManager[av.container.InputContainer]:
        if self.path.is_fifo():
            return open_video(self.path)
        driver, address_template = CAPTURE_DRIVERS.get(sys.platform, DEFAULT_CAPTURE_DRIVER)
        match = CAMERA_PATTERN.fullmatch(str(self.path))
        address = address_template.format(match[1]) if match else str(self.path)
        try:
            return open_container(address, self.path, format=driver)
        except PolypError as error:
            reason = getattr(error.__cause__, "strerror", error)
            raise PolypError(f"cannot open the camera {address}: {reason}") from error
