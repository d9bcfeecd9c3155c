from pathlib import Path

import pytest
from helpers import generate_frames, save_image, write_video

from mmseg_polyp.data_index.sources import UnreadableInputError
from mmseg_polyp.errors import PolypError
from mmseg_polyp.fileio.video_reader import TimeRange
from mmseg_polyp.inference.recording import resolve_source


@pytest.fixture(autouse=True)
def video_parts():
    """Two files whose natural order differs from their lexicographic order."""
    Path("in").mkdir()
    write_video("in/9.mp4", generate_frames(3, (64, 48)))
    write_video("in/10.mp4", generate_frames(5, (80, 48)))


def test_indices_and_timestamps_continue_across_files():
    [clip] = resolve_source("in", one_recording=True).clips
    frames = list(clip.iter_frames())
    assert [frame.image.shape[1] for frame in frames] == [64] * 3 + [80] * 5
    assert [frame.name for frame in frames] == [f"{index:06}" for index in range(8)]
    assert [frame.timestamp for frame in frames] == [index / 25 for index in range(8)]


def test_time_range_refers_to_entire_recording():
    [clip] = resolve_source("in", time_range=TimeRange(0.08, 0.28, 2), one_recording=True).clips
    assert [frame.frame_index for frame in clip.iter_frames()] == [2, 4, 6]


def test_unreadable_file_is_reported_after_later_files():
    Path("in/1.mp4").write_text("?")
    [clip] = resolve_source("in", one_recording=True).clips
    frames = []
    with pytest.raises(UnreadableInputError, match=r"1\.mp4"):
        frames.extend(clip.iter_frames())
    assert len(frames) == 8


def test_several_paths_require_one_recording():
    with pytest.raises(PolypError, match="--one-recording"):
        resolve_source(["in/9.mp4", "in/10.mp4"])


def test_one_recording_rejects_image():
    save_image("in/capture.png", generate_frames(1)[0])
    with pytest.raises(PolypError, match=r"only video files, got .*capture\.png"):
        resolve_source("in", one_recording=True)
