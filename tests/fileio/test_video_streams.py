from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest

from mmseg_polyp.fileio.video_reader import TimeRange, count_frames, read_video


def write_streams(name, streams, codec="mpeg4", options=None):
    """Write one stream for each (width, frame timestamps) of ``streams``, at 25 fps."""
    with av.open(name, "w") as container:
        encoders = [
            container.add_stream(codec, 25, options, width=width, height=32) for width, _ in streams
        ]
        for encoder, (width, timestamps) in zip(encoders, streams, strict=True):
            for timestamp in timestamps:
                frame = av.VideoFrame.from_ndarray(np.full((32, width, 3), timestamp, np.uint8))
                frame.pts, frame.time_base = timestamp, Fraction(1, 25)
                container.mux(encoder.encode(frame))
            container.mux(encoder.encode())
    return Path(name)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi", "a.ts"])
@pytest.mark.parametrize(
    "first_stream", [(96, [0]), (96, range(3)), (32, range(20))], ids=["cover", "title", "preview"]
)
def test_main_stream_is_read(name, first_stream):
    path = write_streams(name, [first_stream, (64, range(20))])
    assert [frame.image.shape[1] for frame in read_video(path)] == [64] * 20
    assert next(read_video(path, TimeRange(start=0.4))).frame_index == 10
    assert count_frames(path) == 20


@pytest.mark.parametrize("codec", ["mpeg4", "libx264"])
@pytest.mark.parametrize("b_frame_count", ["0", "2"])
def test_avi_keeps_gap_of_dropped_frames(codec, b_frame_count):
    timestamps = [*range(15), *range(40, 55)]
    path = write_streams("a.avi", [(64, timestamps)], codec, dict(bf=b_frame_count))
    assert [frame.timing.timestamp * 25 for frame in read_video(path)] == timestamps
