from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import read_curve
from matplotlib.figure import Figure

from mmseg_polyp.engine import CurvesHook
from mmseg_polyp.fileio.images import read_image


@pytest.fixture
def saved_figures(monkeypatch):
    figures = []
    monkeypatch.setattr(Figure, "savefig", lambda figure, path: figures.append(figure))
    return figures


@pytest.mark.parametrize("work_dir_fixture", ["pld_work_dir", "cma_work_dir"])
def test_training_plots_the_losses(work_dir_fixture, request):
    image = read_image(request.getfixturevalue(work_dir_fixture) / "curves.png")
    # Empty axes are gray, and each loss is a colored line across them.
    is_colored = np.ptp(image, axis=2) > 60
    assert is_colored.any(axis=0).mean() > 0.6


def test_val_loss_and_subset_dice_are_plotted(saved_figures):
    metrics = {"dice": 0.5, "a/dice": 0.5, "a/max_dice": 0.6, "a/mae": 0.1, "val_loss": 0.7}
    CurvesHook().after_val_epoch(SimpleNamespace(work_dir=".", iter=3), metrics)
    [figure] = saved_figures
    labels = {axes.get_title(): [line.get_label() for line in axes.lines] for axes in figure.axes}
    assert labels == {"loss": ["val_loss"], "validation": ["a/dice"]}
    assert read_curve(".", "val_loss") == {3: 0.7}


def test_incomplete_and_later_records_are_skipped(saved_figures):
    Path("curves.jsonl").write_text('[1, {"loss": 0.5}]\n[9, {"loss": 0.1}]\n[2, {"lo')
    CurvesHook().after_train(SimpleNamespace(work_dir=".", iter=2))
    assert saved_figures[0].axes[0].lines[0].get_xydata().tolist() == [[1, 0.5]]
