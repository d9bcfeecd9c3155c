"""The findings that remain after a failure, with a stub network that segments green pixels."""

from contextlib import contextmanager
from pathlib import Path

import cv2
import pytest
from helpers import generate_tissue, read_csv_rows, write_video

from mmseg_polyp import PolypInferencer
from mmseg_polyp.data_index.sources import find_source
from mmseg_polyp.errors import PolypError
from mmseg_polyp.fileio.video_reader import read_video
from mmseg_polyp.inference import PredictionWriter, prediction_writer, save_predictions


@pytest.fixture(scope="module")
def inferencer(chroma_key_model):
    return PolypInferencer(chroma_key_model, view="full")


def create_source(frame_count):
    """Write a video with one polyp in every frame."""
    image = cv2.circle(generate_tissue(), (90, 90), 20, (20, 220, 90), cv2.FILLED)
    return find_source(write_video("a.mp4", [image] * frame_count))


def read_end_frames():
    return [int(row["end_frame"]) for row in read_csv_rows(name="polyps.csv")]


@contextmanager
def limit_file_size(byte_count):
    """Apply ``ulimit -f``. Python ignores SIGXFSZ, so a larger write fails with EFBIG."""
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (byte_count, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("frame_count", [15, 45], ids=["at_close", "at_first_fragment"])
def test_overlay_at_file_size_limit_does_not_stop_other_outputs(inferencer, frame_count):
    source = create_source(frame_count)
    message = r"overlay\.mp4 is incomplete: .*; all other outputs are saved"
    with limit_file_size(14_000), pytest.raises(PolypError, match=message):
        save_predictions(inferencer, source, Path("out"))
    assert read_end_frames() == [frame_count - 1]
    html = Path("out/report.html").read_text()
    for expected_text in ("Polyp 1", "overlay.mp4 is incomplete", "images are omitted"):
        assert expected_text in html


def test_failed_mask_keeps_consecutive_earlier_frames(inferencer, monkeypatch):
    def write_mask(directory, name, mask):
        if name == "000004":
            raise OSError("Input/output error")

    monkeypatch.setattr(prediction_writer, "write_mask", write_mask)
    with pytest.raises(PolypError, match="Input/output error; stopped after 000003"):
        save_predictions(inferencer, create_source(12), Path("out"))
    assert len(read_csv_rows()) == len(list(read_video(Path("out/overlay.mp4")))) == 4
    assert read_end_frames() == [3]
    assert "Input/output error" in Path("out/report.html").read_text()


def test_findings_are_saved_before_writer_is_closed(inferencer, monkeypatch):
    monkeypatch.setattr(prediction_writer, "SAVE_INTERVAL_SECONDS", 0)
    Path("out").mkdir()
    writer = PredictionWriter(Path("out"), False, False, "model")
    for result in inferencer.predict_source(create_source(2)):
        writer.add_frame(result)
    list(writer._append_executor.drain())
    end_frames, html = read_end_frames(), Path("out/report.html").read_text()
    writer.close()
    assert end_frames == [1]
    assert "data:image/jpeg" in html
    assert "in progress" in html
