import gc
import shutil
import signal
import threading
import time
import tracemalloc
from pathlib import Path
from types import SimpleNamespace

import av
import cv2
import numpy as np
import pytest
from helpers import (
    generate_frames,
    read_csv_rows,
    run_command,
    run_failing_command,
    save_image,
    write_video,
)

from mmseg_polyp import PolypInferencer
from mmseg_polyp.data_index.sources import find_source
from mmseg_polyp.fileio.images import read_image
from mmseg_polyp.fileio.masks import read_probability_map
from mmseg_polyp.fileio.video_reader import read_video
from mmseg_polyp.inference import AppearanceLog, Stream, save_predictions
from mmseg_polyp.visualization.drawing import POLYP_COLOR

FLOAT32_TORCH_OPTIONS = "--precision", "float32", "--backend", "torch"
CROSS_KERNEL = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))


@pytest.fixture(scope="module")
def inferencer(cma_work_dir):
    return PolypInferencer(cma_work_dir, device="cpu")


@pytest.fixture(scope="module")
def image_output(pld_work_dir, tmp_path_factory):
    """The output directory of ``predict`` for one image, and the Python API's prediction."""
    directory = tmp_path_factory.mktemp("image")
    path = save_image(directory / "=cmd().png", generate_frames(1)[0])
    options = "--out", directory / "out", "--probabilities", *FLOAT32_TORCH_OPTIONS
    assert run_command("predict", pld_work_dir, path, *options) == 0
    return directory / "out", PolypInferencer(pld_work_dir)(path)


@pytest.fixture
def default_sighup_handler():
    """Reset SIGHUP, which is ignored if the tests run under nohup."""
    previous_handler = signal.signal(signal.SIGHUP, signal.SIG_DFL)
    yield
    signal.signal(signal.SIGHUP, previous_handler)


@pytest.fixture
def default_sigint_handler():
    """Reset SIGINT, which is ignored if the tests run as a background job."""
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous_handler)


def count_overlay_frames():
    return len(list(read_video(Path("out/overlay.mp4"))))


def call_at_frame(monkeypatch, frame_index, callback):
    """Call ``callback`` before a stream postprocesses the frame at ``frame_index``."""
    postprocess_result = Stream._postprocess_result

    def postprocess_with_callback(stream, result):
        if result.frame.frame_index == frame_index:
            callback()
        return postprocess_result(stream, result)

    monkeypatch.setattr(Stream, "_postprocess_result", postprocess_with_callback)


def test_saved_mask_matches_prediction(image_output):
    output_directory, prediction = image_output
    saved_mask = read_probability_map(output_directory / "masks/=cmd().png")
    assert (saved_mask == 255 * prediction.mask).all()


def test_saved_probability_map_matches_prediction(image_output):
    output_directory, prediction = image_output
    saved_map = read_probability_map(output_directory / "probabilities/=cmd().png")
    assert np.abs(saved_map - 255 * prediction.probability).max() < 0.501


def test_overlay_has_image_size_and_contour_without_tint(image_output):
    output_directory, prediction = image_output
    assert read_image(output_directory / "overlays/=cmd().jpg").shape == (100, 120, 3)
    is_contour = (prediction.draw() == POLYP_COLOR).all(2)
    mask = prediction.mask.view(np.uint8)
    assert is_contour[mask > cv2.erode(mask, CROSS_KERNEL)].all()
    is_interior = cv2.erode(mask, np.ones((7, 7))) > 0
    tissue = prediction.view.paste(prediction.view.extract_tissue(prediction.image))
    assert is_interior.any()
    assert (prediction.draw() == tissue)[is_interior].all()


def test_frame_row_describes_mask(image_output):
    output_directory, prediction = image_output
    [row] = read_csv_rows(output_directory)
    y, x = np.nonzero(prediction.mask)
    expected = dict(area_px=x.size, x=x.min(), y=y.min(), width=np.ptp(x) + 1, height=np.ptp(y) + 1)
    assert {column: int(row[column]) for column in expected} == expected
    assert float(row["confidence"]) == pytest.approx(prediction.probability[y, x].mean(), abs=1e-4)


def test_frame_row_escapes_spreadsheet_formula(image_output):
    output_directory, _ = image_output
    [row] = read_csv_rows(output_directory)
    assert row["name"] == "'=cmd()"


def test_inputs_with_same_stem_have_distinct_outputs(cma_work_dir, tmp_path):
    frames = generate_frames(2)
    for name in ("a.png", "a.jpg", "a.jpg.png", "b/a.png"):
        save_image(f"in/{name}", frames[0])
    for name in ("b.mp4", "c.mp4", "c.mkv"):
        write_video(f"in/{name}", frames)
    assert run_command("predict", cma_work_dir, "in", "--out", "out") == 0
    assert len(list(tmp_path.glob("out/masks/**/*.png"))) == len(read_csv_rows()) == 10
    assert len(list(tmp_path.glob("out/overlays/*.mp4"))) == 3


def test_predict_rejects_non_empty_output_directory(cma_work_dir, capsys):
    video_path = write_video("a.mp4", generate_frames(2))
    message = run_failing_command(capsys, "predict", cma_work_dir, video_path, "--out", ".")
    assert "not an empty directory" in message


@pytest.mark.parametrize(
    "name, size, options",
    [
        ("variable_rate.mp4", (120, 100), dict(times=[0, 40, 80, 300, 310, 700])),
        ("odd_size.mkv", (121, 99), {}),
        ("rotated.mov", (120, 100), dict(rotation=90)),
        ("mpeg4.avi", (120, 100), dict(codec="mpeg4")),
        ("reordered.avi", (120, 100), {}),
    ],
)
def test_overlay_preserves_timing_size_and_rotation(cma_work_dir, inferencer, name, size, options):
    frames = generate_frames(6, size)
    path = write_video(name, frames, **options)
    assert run_command("predict", cma_work_dir, path, "--out", "out", *FLOAT32_TORCH_OPTIONS) == 0
    with av.open("out/overlay.mp4") as container:
        assert container.streams.video[0].codec_context.name == "h264"
        assert container.streams.video[0].codec_context.pix_fmt == "yuv420p"
        overlay_frames = list(container.decode(video=0))

    timestamps = [milliseconds / 1000 for milliseconds in options.get("times", range(0, 240, 40))]
    assert [frame.time for frame in overlay_frames] == pytest.approx(timestamps)
    assert [float(row["time_s"]) for row in read_csv_rows()] == pytest.approx(timestamps)
    upright_frames = [np.rot90(frame, options.get("rotation", 0) // 90) for frame in frames]
    for overlay_frame, upright_frame, prediction in zip(
        overlay_frames, upright_frames, inferencer.predict(path), strict=True
    ):
        assert np.abs(prediction.image - upright_frame.astype(int)).mean() < 8
        height, width = upright_frame.shape[:2]
        overlay = overlay_frame.to_ndarray(format="rgb24")
        assert overlay.shape == (height + height % 2, width + width % 2, 3)
        overlay = overlay[:height, :width]
        assert np.abs(overlay - prediction.draw().astype(int)).mean() < 8
    assert read_probability_map(Path("out/masks/000005.png")).shape == upright_frames[0].shape[:2]


@pytest.mark.parametrize(
    "name, options",
    [("a.mp4", dict(movflags="faststart")), ("a.mkv", {}), ("a.avi", dict(codec="mpeg4"))],
)
def test_truncated_video_saves_earlier_frames(cma_work_dir, name, options, capsys):
    path = write_video(name, generate_frames(40), **options)
    path.write_bytes(path.read_bytes()[: int(0.7 * path.stat().st_size)])
    message = run_failing_command(capsys, "predict", cma_work_dir, path, "--out", "out")
    row_count = len(read_csv_rows())
    assert 5 < row_count < 40
    assert "cut short" in message
    assert f"after {row_count - 1:06}" in message
    assert len(list(Path("out/masks").iterdir())) == count_overlay_frames() == row_count


def test_missing_packet_does_not_discard_later_frames(pld_work_dir, capsys):
    path = write_video("a.ts", generate_frames(40, (320, 256)), codec="mpeg2video")
    packets = np.frombuffer(path.read_bytes(), np.uint8).reshape(-1, 188)
    # Video packets (PID 0x100) that do not start a frame.
    continuation_indices = np.flatnonzero((packets[:, 1] == 1) & (packets[:, 2] == 0))
    deleted_index = continuation_indices[len(continuation_indices) // 5]
    path.write_bytes(np.delete(packets, deleted_index, 0).tobytes())
    message = run_failing_command(capsys, "predict", pld_work_dir, path, "--out", "out")
    assert "is damaged from about" in message
    assert len(read_csv_rows()) >= 39
    assert run_command("predict", pld_work_dir, path, "--out", "later", "--start", 1.2) == 0


def test_keyboard_interrupt_saves_earlier_frames(cma_work_dir, monkeypatch, capsys):
    def raise_interrupt():
        raise KeyboardInterrupt

    call_at_frame(monkeypatch, 9, raise_interrupt)
    path = write_video("a.mp4", generate_frames(20))
    assert run_command("predict", cma_work_dir, path, "--out", "out") == 130
    assert "stopped after 000008" in capsys.readouterr().err
    assert len(read_csv_rows()) == count_overlay_frames() == 9


@pytest.mark.usefixtures("default_sighup_handler")
@pytest.mark.parametrize("signal_name", ["SIGTERM", "SIGHUP"])
def test_termination_signal_saves_earlier_frames(pld_work_dir, signal_name, monkeypatch, capsys):
    signal_number = getattr(signal, signal_name)
    call_at_frame(monkeypatch, 9, lambda: signal.raise_signal(signal_number))
    path = write_video("a.mp4", generate_frames(20))
    assert run_command("predict", pld_work_dir, path, "--out", "out") == 130
    assert "stopped after 000008" in capsys.readouterr().err
    assert len(read_csv_rows()) == count_overlay_frames() == 9
    assert signal.getsignal(signal_number) == signal.SIG_DFL


def test_full_disk_saves_earlier_frames(pld_work_dir, monkeypatch, capsys):
    disk_usage = SimpleNamespace(free=10**9)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: disk_usage)
    call_at_frame(monkeypatch, 9, lambda: setattr(disk_usage, "free", 0))
    path = write_video("a.mp4", generate_frames(20))
    message = run_failing_command(capsys, "predict", pld_work_dir, path, "--out", "out")
    assert "No space left on device; stopped after 000008" in message
    assert len(read_csv_rows()) == count_overlay_frames() == 9


@pytest.mark.usefixtures("default_sigint_handler")
def test_interrupt_during_finalization_still_writes_report(pld_work_dir, monkeypatch):
    write_csv = AppearanceLog.write_csv

    def interrupt_and_write_csv(appearance_log, path):
        time.sleep(0.2)  # Let the main thread block on the result.
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        write_csv(appearance_log, path)

    monkeypatch.setattr(AppearanceLog, "write_csv", interrupt_and_write_csv)
    path = write_video("a.mp4", generate_frames(3))
    assert run_command("predict", pld_work_dir, path, "--out", "out") == 130
    assert "3 frames" in Path("out/report.html").read_text()


def test_peak_memory_does_not_grow_with_video_length(inferencer):
    peak_bytes = {}
    for frame_count in (30, 300):
        frames = generate_frames(10) * (frame_count // 10)
        source = find_source(write_video(f"{frame_count}.mp4", frames))
        gc.collect()
        tracemalloc.start()
        save_predictions(inferencer, source, Path(str(frame_count)))
        _, peak_bytes[frame_count] = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    # Retaining the frames would add 10 MB, and retaining the masks 3 MB.
    assert peak_bytes[300] < peak_bytes[30] + 1.5e6
