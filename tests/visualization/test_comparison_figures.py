"""The ``--figure`` and ``--froc`` options of ``compare``."""

from pathlib import Path

import numpy as np
import pytest
from comparison_helpers import create_clips, create_frame, write_run, write_seeds
from helpers import compose_screen, generate_tissue, run_command, run_failing_command, save_image
from PIL import Image

from mmseg_polyp.evaluation import compare_runs
from mmseg_polyp.visualization.frame_images import read_pred_mask
from mmseg_polyp.visualization.froc_figure import draw_comparison_froc

SCREEN_COLOR = (40, 80, 200)


@pytest.fixture
def scored_runs():
    """Score two perfect predictions of a screen that has a blue background."""
    mask = np.zeros((225, 400), np.uint8)
    mask[90:120, 280:310] = 255
    save_image("data/images/a.png", compose_screen(generate_tissue(), colour=SCREEN_COLOR))
    for directory in ("data/masks", "first", "$second^"):
        save_image(f"{directory}/a.png", mask)
    for name in ("first", "$second^"):
        assert run_command("score", name, "data", "--out", name) == 0
    return "first", "$second^"


def test_figure_shows_tissue_and_no_screen(scored_runs):
    assert run_command("compare", *scored_runs, "--figure", "figure.png") == 0
    pixels = np.asarray(Image.open("figure.png").convert("RGB")).astype(int)
    assert (abs(pixels - SCREEN_COLOR).max(2) < 10).sum() == 0
    assert (pixels[..., 0] > pixels[..., 2] + 30).mean() > 0.3


def test_figure_of_named_frames_is_written_as_pdf(scored_runs):
    assert run_command("compare", scored_runs[0], "--figure", "figure.pdf", "--frames", "a") == 0
    assert Path("figure.pdf").read_bytes().startswith(b"%PDF")


def test_figure_does_not_overwrite_file(scored_runs, capsys):
    error = run_failing_command(capsys, "compare", *scored_runs, "--figure", "first/a.png")
    assert "already exists" in error


def test_prediction_is_the_mask_at_the_models_threshold():
    save_image("test/probabilities/set/a.png", np.full((4, 4), 100, np.uint8))
    save_image("test/masks/set/a.png", np.full((4, 4), 255, np.uint8))
    frame, _ = create_frame(10, prediction_path="test/probabilities/set/a.png")
    assert read_pred_mask(frame, (4, 4)).all()


def test_prediction_of_zeros_and_ones_is_a_mask():
    save_image("maps/a.png", np.ones((4, 4), np.uint8))
    assert read_pred_mask(create_frame(10, prediction_path="maps/a.png")[0], (4, 4)).all()


def test_froc_has_a_line_for_each_run_from_its_operating_point():
    paths = [
        write_run("a", create_clips({"x": [90] * 4, "y": [width] * 4}), seed)
        for seed, width in enumerate([0, 90])
    ]
    [axes] = draw_comparison_froc(compare_runs(paths)).axes
    assert [line.get_ydata()[0] for line in axes.lines] == [0.5, 1]


def test_compare_shows_events_in_terminal_report_and_figure(capsys):
    path = write_run("a", create_clips({"x": [90] * 4}))
    assert run_command("compare", path, "--froc", "froc.png") == 0
    assert "false_events_per_minute" in capsys.readouterr().out
    assert 'alt="FROC curves"' in Path("report.html").read_text()
    assert Image.open("froc.png").format == "PNG"


def test_froc_of_still_images_is_rejected(capsys):
    error = run_failing_command(capsys, "compare", *write_seeds("a", [0]), "--froc", "froc.png")
    assert "require clips" in error
