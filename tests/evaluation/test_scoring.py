import json
from pathlib import Path

import numpy as np
import pytest
from helpers import run_command, run_failing_command, save_image

from mmseg_polyp.evaluation import read_results


def create_square(value):
    return np.pad(np.full((9, 9), value, np.uint8), (4, 51))


@pytest.fixture
def predictions_and_masks():
    """Write two masks, one exact prediction and one empty prediction."""
    for stem, prediction_value in (("1", 255), ("2", 0)):
        save_image(f"dataset/masks/{stem}.png", create_square(255))
        save_image(f"maps/{stem}.png", create_square(prediction_value))


def test_score_writes_and_overwrites_flat_summary(predictions_and_masks):
    for ground_truth_path in ("dataset", "dataset/masks"):
        assert run_command("score", "maps", ground_truth_path, "--json", "scores.json") == 0
        scores = json.loads(Path("scores.json").read_text())
        assert (scores["dice"], scores["frames"], scores["false_alarm_rate"]) == (0.5, 2, None)


def test_score_reports_path_of_missing_prediction(predictions_and_masks, capsys):
    Path("maps/2.png").unlink()
    assert "maps/2.png is missing" in run_failing_command(capsys, "score", "maps", "dataset/masks")


def test_score_does_not_overwrite_unrelated_file(predictions_and_masks, capsys):
    error = run_failing_command(capsys, "score", "maps", "dataset", "--json", "maps/1.png")
    assert "already exists" in error


def test_score_rejects_missing_ground_truth(predictions_and_masks, capsys):
    assert "not a directory" in run_failing_command(capsys, "score", "maps", "nonexistent")


def test_score_reads_predictions_of_0_and_1_as_masks():
    save_image("masks/1.png", create_square(255))
    save_image("labels/1.png", create_square(1))
    assert run_command("score", "labels", "masks", "--json", "scores.json") == 0
    assert json.loads(Path("scores.json").read_text())["dice"] == 1


def write_clip(prediction, extra_header="", extra_cells=""):
    """Write a manifest of one clip of 6 frames with a polyp, and ``prediction`` for each."""
    lines = [f"image,mask,clip,split{extra_header}"]
    for index in range(6):
        save_image(f"data/{index}.png", np.dstack([create_square(200)] * 3))
        save_image(f"data/masks/{index}.png", create_square(255))
        save_image(f"maps/c/{index}.png", prediction)
        lines.append(f"{index}.png,masks/{index}.png,c,test{extra_cells}")
    Path("data/manifest.csv").write_text("\n".join(lines))


def test_events_protocol_counts_full_frame_mask_as_miss_and_false_event():
    write_clip(np.full((64, 64), 255, np.uint8), ",fps", ",10")
    assert run_command("score", "maps", "data", "--protocol", "events", "--json", "s.json") == 0
    scores = json.loads(Path("s.json").read_text())
    assert (scores["frames"], scores["detection_rate"], scores["polyp_sensitivity"]) == (6, 1, 0)
    assert scores["false_events_per_minute"] == pytest.approx(100)


def test_events_protocol_requires_frame_times(capsys):
    write_clip(create_square(255))
    error = run_failing_command(capsys, "score", "maps", "data", "--protocol", "events")
    assert "has no frame times" in error


def test_score_saves_frame_attributes_and_froc():
    write_clip(create_square(255), ",tags,polyp", ",nbi;flat,7")
    assert run_command("score", "maps", "data", "--fps", 10, "--out", "o", "--froc", "f.png") == 0
    [subset] = read_results(Path("o")).values()
    frame = subset.frames[1]
    assert (subset.split, frame.time, frame.polyp_id) == ("test", 0.1, "7")
    assert (set(frame.tags), frame.geometry.box_width) == ({"nbi", "flat"}, 9)
    assert Path("f.png").stat().st_size
