"""``predict`` on a live source, which a named pipe simulates."""

import os
import threading
import time
from pathlib import Path

import av
import cv2
import pytest
from helpers import generate_tissue, read_csv_rows, run_command

from mmseg_polyp.fileio import live_video
from mmseg_polyp.inference import PredictionWriter
from mmseg_polyp.inference.backends.torch_backend import TorchBackend

pytestmark = pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs a named pipe")

PREDICT_OPTIONS = "--out", "out", "--backend", "torch"
TIMEOUT_SECONDS = 30


def start_camera(frame_count):
    """Create a named pipe, write frames of one green polyp to it at 100 Hz, and return its path."""
    path = Path("camera").absolute()
    os.mkfifo(path)
    image = cv2.circle(generate_tissue(), (90, 90), 20, (20, 220, 90), cv2.FILLED)

    def write_frames():
        with path.open("wb", buffering=0) as pipe, av.open(pipe, "w", "yuv4mpegpipe") as container:
            stream = container.add_stream("wrapped_avframe", 100, width=190, height=200)
            for _ in range(frame_count):
                container.mux(stream.encode(av.VideoFrame.from_ndarray(image)))
                time.sleep(0.01)

    threading.Thread(target=write_frames, daemon=True).start()
    return path


def test_slow_network_drops_frames_and_processes_newest(chroma_key_model, monkeypatch, capsys):
    decode_frames, run_backend = live_video.decode_frames, TorchBackend.__call__
    received_count = 0
    frame_received = threading.Condition()
    newest_indices = []

    def decode_and_count(*args):
        nonlocal received_count
        for decoded_frame in decode_frames(*args):
            yield decoded_frame
            # The reader has now stored the frame.
            with frame_received:
                received_count += 1
                frame_received.notify()

    def run_backend_slowly(*args):
        # Each call lasts five frames, independently of the speed of this machine.
        with frame_received:
            target_count = min(received_count + 5, 60)
            assert frame_received.wait_for(lambda: received_count >= target_count, TIMEOUT_SECONDS)
            newest_indices.append(received_count - 1)
        return run_backend(*args)

    monkeypatch.setattr(live_video, "decode_frames", decode_and_count)
    monkeypatch.setattr(TorchBackend, "__call__", run_backend_slowly)
    assert run_command("predict", chroma_key_model, start_camera(60), *PREDICT_OPTIONS) == 0

    frame_indices = [int(row["frame"]) for row in read_csv_rows()]
    # No frame is older than the newest one that was available when the previous call returned.
    for frame_index, newest_index in zip(frame_indices[1:], newest_indices[:-1], strict=True):
        assert frame_index >= newest_index
    assert len(frame_indices) <= 20
    assert frame_indices[-1] == 59
    assert f"dropped {60 - len(frame_indices)} frames" in capsys.readouterr().out
    assert len(read_csv_rows(name="polyps.csv")) == 1


@pytest.mark.parametrize("stop_reason", ["interrupt", "stall_timeout"])
def test_stopped_live_source_is_reported_as_complete(
    chroma_key_model, stop_reason, monkeypatch, capsys
):
    decode_frames, add_frame = live_video.decode_frames, PredictionWriter.add_frame
    command_finished = threading.Event()

    def decode_and_stall(*args):
        yield from decode_frames(*args)
        command_finished.wait()

    def add_frame_and_interrupt(writer, result):
        add_frame(writer, result)
        raise KeyboardInterrupt

    monkeypatch.setattr(live_video, "decode_frames", decode_and_stall)
    monkeypatch.setattr(live_video, "STALL_TIMEOUT_SECONDS", 2)
    if stop_reason == "interrupt":
        monkeypatch.setattr(PredictionWriter, "add_frame", add_frame_and_interrupt)
    camera_path = start_camera(1)
    exit_status = run_command(
        "predict", chroma_key_model, camera_path, "--end", 1, *PREDICT_OPTIONS
    )
    command_finished.set()
    assert exit_status == 0
    assert "Found 1 appearance" in capsys.readouterr().out
    assert "stopped" not in Path("out/report.html").read_text()
