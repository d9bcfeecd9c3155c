import csv
import io
import re
import shutil
from contextlib import chdir
from pathlib import Path

import numpy as np
import pytest
from helpers import run_command, run_failing_command, save_image

from mmseg_polyp.evaluation import compare_runs
from mmseg_polyp.evaluation.tables import format_table

# Has characters that are special in CSV, HTML, Markdown and LaTeX.
MARKUP_NAME = "=<img src=x onerror=alert(1)>&|_"


def create_scored_run(name, prediction_widths):
    """Score predictions of ``prediction_widths`` against masks that are 10 pixels wide."""
    for index, width in enumerate(prediction_widths):
        mask = np.zeros((8, 20), np.uint8)
        mask[:, :10] = 255
        save_image(f"CVC-300/masks/{index}{MARKUP_NAME}.png", mask)
        mask[:, width:] = 0
        save_image(f"{name}/{index}{MARKUP_NAME}.png", mask)
    assert run_command("score", name, "CVC-300", "--out", name) == 0


def run_compare_as_csv(capsys, *args):
    capsys.readouterr()
    assert run_command("compare", *args, "--format", "csv") == 0
    return list(csv.reader(io.StringIO(capsys.readouterr().out)))


@pytest.fixture(scope="module")
def run_paths(tmp_path_factory):
    """Two runs on a subset with the name and the frame count of a published test set."""
    directory = tmp_path_factory.mktemp("runs")
    with chdir(directory):
        create_scored_run("baseline", [2, 8] * 30)
        create_scored_run(MARKUP_NAME, [3, 10] * 30)
    return [directory / "baseline", directory / MARKUP_NAME]


@pytest.fixture(scope="module")
def recall_rows(run_paths):
    return compare_runs(run_paths, "recall").rows[1:]


def test_row_has_subset_protocol_frame_count_and_score(recall_rows):
    assert recall_rows[0][:6] == ["CVC-300", "-", "image", "60", "baseline", "0.500"]
    assert recall_rows[1][:6] == ["CVC-300", "-", "image", "60", MARKUP_NAME, "0.650"]


def test_difference_interval_is_paired(recall_rows):
    difference, interval = recall_rows[1][7:9]
    assert difference == "+0.150"
    # An unpaired interval would be about six times as wide.
    lower, upper = map(float, re.findall(r"[\d.]+", interval))
    assert 0.13 < lower < 0.15 < upper < 0.17


def test_published_rows_are_labeled(recall_rows):
    published_rows = recall_rows[2:]
    assert all("(published" in row[4] for row in published_rows)
    assert [row[11] for row in published_rows if row[4].startswith("SSFormer-S")] == ["0.887"]


def test_compare_escapes_run_names_in_table_and_report(run_paths, capsys):
    rows = run_compare_as_csv(capsys, *run_paths, "--measure", "recall")
    assert rows[2][3] == f"'{MARKUP_NAME}"
    assert float(rows[2][4]) == pytest.approx(0.65)
    html = Path("report.html").read_text()
    assert "<img src=x" not in html
    assert "&lt;img src=x" in html


def test_compare_writes_self_contained_report(run_paths):
    assert run_command("compare", *run_paths) == 0
    html = Path("report.html").read_text()
    assert html.count("data:image/jpeg") == 12
    assert "http" not in html.replace("http-equiv", "")


@pytest.mark.parametrize("table_format", ["terminal", "markdown", "csv", "latex"])
def test_compare_accepts_every_table_format(table_format, capsys):
    create_scored_run("first", [5, 6])
    expected = format_table(compare_runs([Path("first")]).details_table, table_format)
    capsys.readouterr()
    assert run_command("compare", "first", "--format", table_format) == 0
    assert capsys.readouterr().out == f"{expected}\n"


def test_runs_with_different_frames_get_no_difference_or_published_rows(capsys):
    create_scored_run("a", [5, 6])
    create_scored_run("b", [5, 6, 7])
    assert [row[6] for row in run_compare_as_csv(capsys, "a", "b")[1:]] == ["", "other frames"]


def test_runs_with_different_masks_get_no_difference(capsys):
    create_scored_run("a", [5, 6])
    shutil.copytree("a", "b", ignore=shutil.ignore_patterns("*.json"))
    save_image(f"CVC-300/masks/0{MARKUP_NAME}.png", np.eye(8, 20, -2, np.uint8) * 255)
    assert run_command("score", "b", "CVC-300", "--out", "b") == 0
    assert [row[6] for row in run_compare_as_csv(capsys, "a", "b")[1:]] == ["", "other masks"]


def test_compare_rejects_directory_without_results(capsys):
    Path("empty").mkdir()
    assert "results.json" in run_failing_command(capsys, "compare", "empty")


def test_compare_does_not_overwrite_unrelated_file(capsys):
    create_scored_run("a", [5, 6])
    error = run_failing_command(capsys, "compare", "a", "--report", "a/results.json")
    assert "already exists" in error
