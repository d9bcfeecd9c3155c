"""Seeking, display metadata and corruption in video files."""

from pathlib import Path

import av
import numpy as np
import pytest
from helpers import generate_frames, generate_sample, write_video

from mmseg_polyp.errors import PolypError
from mmseg_polyp.fileio.video_reader import TimeRange, count_frames, read_video

OPEN_GOP = "open-gop=1:bframes=3:b-adapt=0"
TS_PACKET_BYTES = 188


def write_h264(name, x264_params):
    image, _ = generate_sample(0)
    with av.open(name, "w") as container:
        options = {"x264-params": f"keyint=7:{x264_params}"}
        stream = container.add_stream("libx264", 25, options, width=64, height=48)
        for shift in range(40):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.roll(image, shift, 1))))
        container.mux(stream.encode())
    return Path(name)


def assert_time_ranges_match_full_video(path):
    all_frames = list(read_video(path))
    assert len(all_frames) > 25
    for start_index in range(1, len(all_frames)):
        time_range = TimeRange(start=start_index / 25, end=(start_index + 9) / 25, every=2)
        expected_frames = all_frames[start_index : start_index + 9 : 2]
        for actual, expected in zip(read_video(path, time_range), expected_frames, strict=True):
            assert actual.frame_index == expected.frame_index
            assert actual.timing.timestamp == expected.timing.timestamp
            assert np.array_equal(actual.image, expected.image)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
@pytest.mark.parametrize("x264_params", [OPEN_GOP, "intra-refresh=1"])
def test_time_range_matches_full_video(name, x264_params):
    assert_time_ranges_match_full_video(write_h264(name, x264_params))


@pytest.mark.parametrize(
    "name, hidden_frame_count", [("b.mkv", 0), ("b.mp4", 8), ("b.mp4", 9), ("b.mp4", 10)]
)
def test_time_range_matches_full_video_after_stream_copy_trim(name, hidden_frame_count):
    with av.open(write_h264("a.mp4", OPEN_GOP)) as source, av.open(name, "w") as trimmed:
        stream = trimmed.add_stream_from_template(source.streams.video[0])
        packets = [packet for packet in source.demux() if packet.size]
        keyframe_indices = [index for index, packet in enumerate(packets) if packet.is_keyframe]
        # MP4 hides the frames before time 0 with an edit list.
        offset = int(hidden_frame_count / packets[0].time_base / 25)
        for packet in packets[keyframe_indices[1] :]:
            packet.pts -= offset
            packet.dts -= offset
            packet.stream = stream
            trimmed.mux(packet)
    assert_time_ranges_match_full_video(Path(name))


@pytest.mark.parametrize("options", [dict(start=-1), dict(start=2, end=2), dict(every=0)])
def test_time_range_rejects_invalid_values(options):
    with pytest.raises(PolypError, match="expected 0 <= start < end and every >= 1, got start="):
        TimeRange(**options)


def test_read_video_rejects_time_range_after_last_frame():
    path = write_video("a.mp4", generate_frames(3))
    with pytest.raises(PolypError, match="no frame between start=9"):
        list(read_video(path, TimeRange(start=9)))


@pytest.fixture(scope="module", params=[("a.avi", "mpeg4"), ("a.mp4", "mpeg2video")], ids=str)
def corrupt_video(request, tmp_path_factory):
    """A video of 40 frames, of which frame 10 contains 100 zeroed bytes."""
    name, codec = request.param
    path = tmp_path_factory.mktemp("corrupt") / name
    write_video(path, generate_frames(40, (320, 256)), codec=codec)
    with av.open(path) as container:
        packet = list(container.demux())[10]
        offset = packet.pos + packet.size // 2
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(bytes(100))
    return path


def test_read_video_reports_concealed_errors_after_last_frame(corrupt_video):
    frames = []
    with pytest.raises(PolypError, match=r"is damaged from about 0\.4 s"):
        frames.extend(read_video(corrupt_video))
    assert len(frames) == 40


def test_read_video_ignores_errors_before_time_range(corrupt_video):
    assert len(list(read_video(corrupt_video, TimeRange(start=1.2)))) == 10


@pytest.mark.parametrize("name, codec", [("a.ts", "libx264"), ("a.m2ts", "mpeg2video")])
def test_read_video_supports_concatenated_transport_streams(name, codec):
    images = generate_frames(30)
    content = b""
    expected_images = []
    for segment in (images[:9], images[9:24], images[24:]):
        content += write_video(name, segment, codec=codec).read_bytes()
        expected_images += [frame.image for frame in read_video(Path(name))]
    Path(name).write_bytes(content)
    frames = list(read_video(Path(name)))
    assert np.array_equal([frame.image for frame in frames], expected_images)
    assert [frame.timing.timestamp * 25 for frame in frames] == list(range(30))


@pytest.mark.parametrize("frame_index", range(5))
def test_read_video_reports_packet_loss_before_concatenation(frame_index):
    path = write_video("a.ts", generate_frames(6, (320, 256)), codec="mpeg2video")
    packets = np.frombuffer(path.read_bytes(), np.uint8).reshape(-1, TS_PACKET_BYTES)
    frame_starts = np.flatnonzero((packets[:, 1] == 0x41) & (packets[:, 2] == 0))
    lost_index = frame_starts[frame_index + 1] + 1
    path.write_bytes(np.delete(packets, lost_index, 0).tobytes() + packets.tobytes())
    with pytest.raises(PolypError, match="is damaged from about"):
        list(read_video(path))


def test_read_video_accepts_non_utf8_metadata():
    path = write_video("a.avi", generate_frames(3), codec="mpeg4")
    assert b"Lavf" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"Lavf", b"L\xe9vf"))
    assert len(list(read_video(path))) == 3


@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
@pytest.mark.parametrize("mirrored", [False, True])
def test_read_video_applies_display_matrix(rotation, mirrored):
    [image] = generate_frames(1)
    [frame] = read_video(write_video("a.mp4", [image], rotation=rotation, mirrored=mirrored))
    expected = np.rot90(image, rotation // 90)
    if mirrored:
        expected = expected[:, ::-1]
    assert np.abs(frame.image - expected.astype(int)).mean() < 8


@pytest.fixture(scope="module")
def untagged_hd_video(tmp_path_factory):
    """Three frames of BT.709 red, in a Matroska file with no duration and no color space."""
    path = tmp_path_factory.mktemp("hd") / "a.mkv"
    planes = np.repeat(np.uint8([63, 102, 240]), [720 * 1280, 360 * 640, 360 * 640])
    with av.open(path, "w", options=dict(live="1")) as container:
        stream = container.add_stream(
            "libx264", 25, dict(preset="ultrafast"), width=1280, height=720
        )
        for _ in range(3):
            frame = av.VideoFrame.from_ndarray(planes.reshape(1080, 1280), "yuv420p")
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def test_count_frames_counts_packets_without_duration(untagged_hd_video):
    assert count_frames(untagged_hd_video) == 3


def test_read_video_assumes_bt709_for_untagged_hd(untagged_hd_video):
    assert np.abs(next(read_video(untagged_hd_video)).image[9, 9] - (255, 0, 0)).max() <= 3
