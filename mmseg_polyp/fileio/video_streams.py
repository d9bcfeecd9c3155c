"""Select the main video stream of a file that also has cover art, thumbnails or previews."""

import re

import av
from av.stream import Disposition

STILL_DISPOSITIONS = Disposition.attached_pic | Disposition.timed_thumbnails
# Matroska stores the duration of each stream as a tag.
DURATION_TAG_PATTERN = re.compile(r"(\d+):(\d+):(\d+(?:\.\d*)?)")
MIN_DURATION_RATIO = 0.5


def list_main_streams(container: av.container.InputContainer) -> list[av.VideoStream]:
    """List the decodable streams that last about as long as the video, the main one first.

    The main stream has the largest frames or, among equals, the default flag.
    """
    streams = [stream for stream in container.streams.video if stream.codec_context]
    moving_streams = [
        stream
        for stream in streams
        if stream.frames != 1 and not stream.disposition & STILL_DISPOSITIONS
    ]
    streams = moving_streams or streams
    durations = [_get_duration(stream, container) for stream in streams]
    long_streams = [
        stream
        for stream, duration in zip(streams, durations, strict=True)
        if duration >= MIN_DURATION_RATIO * max(durations)
    ]
    return sorted(long_streams, key=_get_priority, reverse=True)


def _get_duration(stream: av.VideoStream, container: av.container.InputContainer) -> float:
    match = DURATION_TAG_PATTERN.fullmatch(stream.metadata.get("DURATION", ""))
    if match:
        return 3600 * int(match[1]) + 60 * int(match[2]) + float(match[3])
    if container.format.name == "avi" and stream.frames and stream.time_base:
        return float(stream.frames * stream.time_base)
    if stream.duration is not None and stream.time_base:
        return max(float(stream.duration * stream.time_base), 0)
    return max(container.duration or 0, 0) / av.time_base


def _get_priority(stream: av.VideoStream) -> tuple[int, bool]:
    decoder = stream.codec_context
    return decoder.width * decoder.height, bool(stream.disposition & Disposition.default)
