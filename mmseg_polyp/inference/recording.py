"""Read one recording that a recorder has split into several video files."""

import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path

from mmseg_polyp.data_index.sources import (
    Clip,
    Source,
    SourceFrame,
    UnreadableInputError,
    find_source,
)
from mmseg_polyp.errors import PolypError
from mmseg_polyp.fileio.video_reader import FULL_TIME_RANGE, TimeRange

type SourcePaths = str | os.PathLike | Sequence[str | os.PathLike]


@dataclass
class Recording(Clip):
    """Consecutive video files as one clip. Frame indices and timestamps continue across files.

    Attributes:
        parts: The video files, in temporal order.
        start_times: The time in the recording at which each file starts, once it has been reached.
    """

    parts: Sequence[Clip] = ()
    start_times: dict[Path, float] = field(default_factory=dict)

    def count_frames(self) -> int:
        """Estimate the frame count. It is an upper bound if the time range has a start or end."""
        return math.ceil(Source(list(self.parts), []).count_frames() / self.time_range.every)

    def iter_frames(self) -> Iterator[SourceFrame]:
        """Yield the frames in ``time_range``, which refers to the entire recording.

        Raises:
            UnreadableInputError: After the last readable frame, if any frame was unreadable.
        """
        start, stop, every = self.time_range.start, self.time_range.stop, self.time_range.every
        errors: list[str] = []
        in_range_count = 0
        for frame in self._iter_all_frames(errors):
            assert frame.timing
            timestamp = float(frame.timing.timestamp)
            if timestamp >= stop:
                break
            if timestamp < start:
                continue
            if in_range_count % every == 0:
                timing = frame.timing._replace(duration=every * frame.timing.duration)
                yield frame._replace(timing=timing)
            in_range_count += 1
        if in_range_count == 0:
            errors.append(f"the recording has no frame between start={start} and end={stop}")
        if errors:
            raise UnreadableInputError(*errors)

    def _iter_all_frames(self, errors: list[str]) -> Iterator[SourceFrame]:
        """Yield the frames of every file, and append each failure to ``errors``."""
        end_time, frame_count = Fraction(0), 0
        for part in self.parts:
            assert part.video_path
            time_offset, index_offset = end_time, frame_count
            self.start_times[part.video_path] = float(time_offset)
            try:
                for frame in part.iter_frames():
                    assert frame.timing
                    timestamp = time_offset + frame.timing.timestamp
                    frame_index = index_offset + frame.frame_index
                    end_time, frame_count = timestamp + frame.timing.duration, frame_index + 1
                    yield frame._replace(
                        name=f"{frame_index:06}",
                        frame_index=frame_index,
                        timestamp=float(timestamp),
                        timing=frame.timing._replace(timestamp=timestamp),
                    )
            except UnreadableInputError as error:
                errors.extend(error.args)


def resolve_source(
    paths: SourcePaths,
    stills: bool | None = None,
    time_range: TimeRange = FULL_TIME_RANGE,
    one_recording: bool = False,
) -> Source:
    """List the clips of one path, as ``find_source`` does, or join videos into one recording.

    Args:
        paths: One path or, with ``one_recording``, several in temporal order.
        stills: See ``find_source``.
        time_range: The frames to read from each clip.
        one_recording: Whether all videos are consecutive parts of one recording. Those of a
            directory are sorted by name, with numbers in numeric order.
    """
    path_list = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    if not path_list or (len(path_list) > 1 and not one_recording):
        raise PolypError(
            f"expected one source, got {len(path_list)}: pass the directory of unrelated files, or "
            "set one_recording (--one-recording) if they are consecutive parts of one video"
        )
    if not one_recording:
        return find_source(path_list[0], stills, time_range)
    parts: list[Clip] = []
    skipped_paths: list[Path] = []
    for path in path_list:
        source = find_source(path)
        skipped_paths.extend(source.skipped_paths)
        for clip in source.clips:
            if not clip.video_path:
                other_path = clip.images[0].path if clip.images else path
                raise PolypError(
                    f"one_recording joins only video files, got {other_path}: list the videos"
                )
            parts.append(clip)
    return Source([Recording("", time_range=time_range, parts=parts)], skipped_paths)
