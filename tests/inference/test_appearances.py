"""The appearances that ``predict`` reports, with a stub network that segments green pixels."""

import io
import re
from contextlib import redirect_stdout
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from helpers import (
    compose_screen,
    generate_tissue,
    read_csv_rows,
    run_command,
    run_failing_command,
    save_image,
    write_video,
)

from mmseg_polyp import PolypInferencer
from mmseg_polyp.data_index.sources import find_source
from mmseg_polyp.field_of_view import FieldOfView
from mmseg_polyp.fileio.images import read_image
from mmseg_polyp.fileio.masks import read_probability_map
from mmseg_polyp.fileio.video_reader import read_video
from mmseg_polyp.inference import appearances, save_predictions, stream
from mmseg_polyp.streaming import TrackRule
from mmseg_polyp.streaming.still_rule import StillRule

FAINT_COLOR = (100, 140, 90)  # The stub's probability is 0.88.


def draw_polyps(circles, color=(20, 220, 90)):
    image = generate_tissue()
    for x, y, radius in circles:
        cv2.circle(image, (x, y), radius, color, cv2.FILLED)
    return image


def predict_findings(inferencer, source):
    """Return the frame ranges in ``polyps.csv`` and in ``candidates.csv``."""
    save_predictions(inferencer, find_source(source), Path("out"))
    return [
        [(int(row["start_frame"]), int(row["end_frame"])) for row in read_csv_rows(name=name)]
        for name in ("polyps.csv", "candidates.csv")
    ]


@pytest.fixture(scope="module")
def strict_inferencer(chroma_key_model):
    """A model whose operating point rejects ``FAINT_COLOR`` and specks."""
    inferencer = PolypInferencer(chroma_key_model, view="full")
    inferencer.track_rule = TrackRule(0.99, 0.98, previous_weight=0)
    inferencer.still_rule = StillRule(min_confidence=0.95, min_area=0.005)
    return inferencer


@pytest.fixture(scope="module")
def video_path(tmp_path_factory):
    """A screen recording: a polyp with a short gap, a second beside it, and a third 2 s later."""
    thumbnail = draw_polyps([(95, 100, 60)])
    frames = []
    for index in range(110):
        circles = []
        if 5 <= index < 15 or 25 <= index < 40:
            circles.append((40 + index, 60, 24 if index == 9 else 18))
        if 30 <= index < 45:
            circles.append((140, 150, 14))
        if index >= 95:
            circles.append((80, 60, 20))
        frames.append(compose_screen(draw_polyps(circles), thumbnail, size=(400, 226)))
    return write_video(tmp_path_factory.mktemp("video") / "a.mp4", frames)


@pytest.fixture(scope="module")
def output(chroma_key_model, video_path, tmp_path_factory):
    """The results of ``predict`` on ``video_path``."""
    directory = tmp_path_factory.mktemp("output")
    with redirect_stdout(io.StringIO()) as stdout:
        assert run_command("predict", chroma_key_model, video_path, "--out", directory) == 0
    return SimpleNamespace(
        directory=directory,
        stdout=stdout.getvalue(),
        polyp_rows=read_csv_rows(directory, "polyps.csv"),
        frame_rows=read_csv_rows(directory),
    )


def test_last_output_line_counts_appearances(output):
    assert "3 appearances of a polyp in 110 frames" in output.stdout.splitlines()[-1]


def test_polyps_csv_has_one_row_per_appearance(output):
    rows = output.polyp_rows
    assert [
        (row["polyp"], row["start_frame"], row["end_frame"], row["frames"]) for row in rows
    ] == [
        ("1", "5", "39", "25"),
        ("2", "30", "44", "15"),
        ("3", "95", "109", "15"),
    ]
    assert (rows[0]["start_s"], rows[0]["end_s"]) == ("0.2000", "1.5600")
    assert rows[0]["largest_area_px"] == output.frame_rows[9]["area_px"]


def test_frames_csv_lists_track_ids_and_boxes(output):
    rows = output.frame_rows
    assert [rows[index]["polyps"] for index in (0, 5, 35, 44)] == ["", "1", "1 2", "2"]
    box = np.array(rows[44]["polyp_boxes"].split(), int)
    assert np.abs(box - (326, 146, 29, 29)).max() <= 3


def test_polyp_areas_sum_to_mask_area(output):
    mask = read_probability_map(output.directory / "masks/000035.png")
    assert sum(map(int, output.frame_rows[35]["polyp_areas_px"].split())) == np.count_nonzero(mask)


def test_mask_and_overlay_exclude_patient_panel(output):
    mask = read_probability_map(output.directory / "masks/000035.png")
    assert mask.shape == (226, 400)
    assert not mask[:, :200].any()
    overlay_frames = read_video(output.directory / "overlay.mp4")
    assert max(frame.image[:, :190].max() for frame in overlay_frames) < 12


def test_report_embeds_and_links_each_appearance(output):
    html = (output.directory / "report.html").read_text()
    # Once in the timeline, and once in the grid.
    assert re.findall(r'data-from="(.*?)"', html) == ["0.2000", "1.2000", "3.8000"] * 2
    assert html.count("data:image/jpeg") == 3
    assert "http:" not in html
    assert "stopped" not in html


@pytest.mark.parametrize(
    ("color", "expected_name"),
    [((100, 160, 90), "1"), ((100, 112, 90), "0")],
    ids=["high_confidence", "low_confidence"],
)
def test_best_frame_prefers_untruncated_polyp_unless_confidence_is_low(
    chroma_key_model, color, expected_name
):
    save_image("in/0.png", draw_polyps([(10, 100, 30)]))
    save_image("in/1.png", draw_polyps([(50, 100, 20)], color))
    assert run_command("predict", chroma_key_model, "in", "--out", "out", "--no-stills") == 0
    [row] = read_csv_rows(name="polyps.csv")
    assert (row["frames"], row["best_name"]) == ("2", expected_name)


def test_options_select_view_frames_and_output_files(chroma_key_model, video_path):
    options = "--start", "0:01", "--end", 1.6, "--every", 5, "--no-masks", "--view", "0,150,80,76"
    assert run_command("predict", chroma_key_model, video_path, "--out", "out", *options) == 0
    rows = read_csv_rows()
    assert [row["frame"] for row in rows] == ["25", "30", "35"]
    assert {row["view"] for row in rows} == {"0 150 80 76"}
    assert int(rows[0]["x"]) < 60
    assert not Path("out/masks").exists()
    overlay_frames = read_video(Path("out/overlay.mp4"))
    assert [float(frame.timing.timestamp) for frame in overlay_frames] == [0, 0.2, 0.4]


def test_threshold_argument_overrides_model_threshold(chroma_key_model, video_path):
    inferencer = PolypInferencer(chroma_key_model, threshold=0.999999)
    assert not any(prediction.polyps for prediction in inferencer.predict(video_path, end=1))


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        (("--start", 60), "no frame"),
        (("--start", 2, "--end", 1), "start < end"),
        (("--threshold", 1), "between 0 and 1"),
        (("--view", "0,0,999,9"), "does not fit"),
    ],
)
def test_predict_rejects_invalid_option(
    chroma_key_model, video_path, capsys, options, expected_message
):
    arguments = "predict", chroma_key_model, video_path, "--out", "out", *options
    assert expected_message in run_failing_command(capsys, *arguments)


def test_file_names_are_escaped_in_report_and_csv(chroma_key_model):
    for index in range(3):
        save_image(f'in/=<b>"/{index}#<i>.png', draw_polyps([(90, 90, 20)]))
    assert run_command("predict", chroma_key_model, "in", "--out", "out", "--stills") == 0
    html = Path("out/report.html").read_text()
    assert "<i>" not in html
    assert '<b>"' not in html
    assert "%23%3Ci%3E.jpg" in html
    assert [row["source"] for row in read_csv_rows(name="polyps.csv")] == ["'=<b>\""] * 3


def test_report_limits_thumbnail_count(chroma_key_model, monkeypatch):
    monkeypatch.setattr(appearances, "MAX_THUMBNAIL_COUNT", 2)
    for index in range(3):
        save_image(f"in/{index}.png", draw_polyps([(90, 90, 20)]))
    assert run_command("predict", chroma_key_model, "in", "--out", "out", "--stills") == 0
    html = Path("out/report.html").read_text()
    assert html.count("data:image/jpeg") == 2
    assert "Only the longest" in html


@pytest.mark.parametrize(("frame_count", "expected_candidates"), [(3, []), (10, [(2, 11)])])
def test_candidate_is_listed_apart_if_persistent(
    strict_inferencer, frame_count, expected_candidates
):
    frames = [draw_polyps([])] * 2 + [draw_polyps([(90, 90, 20)], FAINT_COLOR)] * frame_count
    assert predict_findings(strict_inferencer, write_video("a.mp4", frames)) == [
        [],
        expected_candidates,
    ]
    assert not read_probability_map(Path("out/masks/000004.png")).any()
    html = Path("out/report.html").read_text()
    assert ("1 candidate below the operating point" in html) == bool(expected_candidates)


@pytest.mark.parametrize(("polyp_x", "expected_candidates"), [(50, []), (140, [(0, 9)])])
def test_candidate_that_becomes_polyp_is_not_listed(
    strict_inferencer, polyp_x, expected_candidates
):
    frames = [draw_polyps([(50, 90, 20)], FAINT_COLOR)] * 10 + [
        draw_polyps([(polyp_x, 90, 20)])
    ] * 3
    findings = predict_findings(strict_inferencer, write_video("a.mp4", frames))
    assert findings == [[(10, 12)], expected_candidates]


def test_faint_and_tiny_components_of_still_are_candidates(strict_inferencer):
    image = draw_polyps([(50, 50, 20), (140, 50, 4)])
    cv2.circle(image, (90, 140), 20, FAINT_COLOR, cv2.FILLED)
    polyps, candidates = predict_findings(strict_inferencer, save_image("a.png", image))
    assert (len(polyps), len(candidates)) == (1, 2)


@pytest.mark.parametrize("gap_frame_count", [0, 3])
def test_scene_cut_starts_new_appearance(strict_inferencer, gap_frame_count):
    def draw_scene(circles, seed):
        noise = cv2.resize(np.random.default_rng(seed).uniform(0.4, 1, (40, 40)), (190, 200))
        tissue = (generate_tissue() * noise[..., None]).astype(np.uint8)
        return np.where(draw_polyps(circles) == generate_tissue(), tissue, draw_polyps(circles))

    frames = [draw_scene([(80, 90, 14)], seed=1)] * 3 + [draw_scene([], seed=2)] * gap_frame_count
    frames += [draw_scene([(105, 90, 14)], seed=2)] * 3
    polyps, _ = predict_findings(strict_inferencer, write_video("a.mp4", frames))
    assert polyps == [(0, 2), (3 + gap_frame_count, 5 + gap_frame_count)]


def test_every_view_of_image_is_segmented_and_shown(strict_inferencer, monkeypatch):
    image = np.full((220, 420, 3), 90, np.uint8)
    views = [FieldOfView.from_option(image, (x, 10, 190, 200)) for x in (10, 220)]
    for view in views:
        image[view.box.slices] = draw_polyps([(90, 90, 20)])
    monkeypatch.setattr(stream, "detect_fields_of_view", lambda image, view_option: views)
    predict_findings(strict_inferencer, save_image("a.png", image))
    [row] = read_csv_rows()
    assert (row["polyps"], row["view"]) == ("1 2", "10 10 190 200; 220 10 190 200")
    mask = read_probability_map(Path("out/masks/a.png"))
    assert mask[100, [100, 210, 310]].tolist() == [255, 0, 255]
    overlay = read_image(Path("out/overlays/a.jpg"))
    assert (overlay[180, [100, 210, 310], 0] > 50).tolist() == [True, False, True]
    view_fractions = [float(row["largest_view_share"]) for row in read_csv_rows(name="polyps.csv")]
    assert view_fractions == pytest.approx([np.pi * 20**2 / (190 * 200)] * 2, rel=0.2)


def test_polyp_across_files_of_one_recording_is_one_appearance(chroma_key_model):
    for name in ("a.mp4", "b.mp4"):
        write_video(name, [draw_polyps([(90, 90, 20)])] * 3)
    arguments = "b.mp4", "a.mp4", "--one-recording", "--out", "out"
    assert run_command("predict", chroma_key_model, *arguments) == 0
    [row] = read_csv_rows(name="polyps.csv")
    assert (row["frames"], row["end_s"]) == ("6", "0.2000")
    assert "b.mp4 from 0:00.0; a.mp4 from 0:00.1" in Path("out/report.html").read_text()


def test_report_names_sources_and_failed_files(chroma_key_model):
    Path("in").mkdir()
    write_video("in/first.mp4", [draw_polyps([])] * 2)
    Path("in/broken.mp4").write_text("?")
    assert run_command("predict", chroma_key_model, "in/first.mp4", "--out", "single") == 0
    assert "<h2>first.mp4</h2>" in Path("single/report.html").read_text()
    assert run_command("predict", chroma_key_model, "in", "--out", "out") == 1
    assert "broken.mp4" in Path("out/report.html").read_text()
