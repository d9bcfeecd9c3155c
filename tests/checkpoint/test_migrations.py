"""Files that earlier releases stored give the same output, and their runs resume."""

import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import CONFORMANCE, REPOSITORY, run_command, run_failing_command

from mmseg_polyp import PolypInferencer
from mmseg_polyp.checkpoint import migrate_test_pipeline
from mmseg_polyp.datasets.synthetic import generate_images
from mmseg_polyp.evaluation.results import read_results

STORED_DIRECTORY = REPOSITORY / "tests" / "stored"
FRAMES_DIRECTORY = CONFORMANCE / "frames"


@pytest.fixture(params=["before-5.18", "after-5.18"])
def dinov2_path(request, monkeypatch):
    """A format 1 checkpoint of transformers' DINOv2, with transformers unavailable."""
    monkeypatch.setitem(sys.modules, "transformers", None)
    return STORED_DIRECTORY / f"dinov2-v1-{request.param}.pth"


def collect_first_moments(checkpoint):
    """Return AdamW's concatenated first moments for each (learning rate, weight decay)."""
    optimizer = checkpoint["optimizer"]
    return {
        (group["initial_lr"], group["weight_decay"]): torch.cat(
            [optimizer["state"][index]["exp_avg"].flatten() for index in group["params"]]
        )
        for group in optimizer["param_groups"]
    }


# The second model uses optical flow, which varies slightly with OpenCV's version.
@pytest.mark.parametrize(
    ("version", "tolerance", "threshold"), [("v1", 1e-3, 0.5), ("v2", 0.05, 0.4)]
)
def test_stored_model_gives_stored_logits(version, tolerance, threshold):
    inferencer = PolypInferencer(STORED_DIRECTORY / f"model-{version}.pth", device="cpu")
    *_, prediction = inferencer.predict(FRAMES_DIRECTORY)
    expected = np.load(STORED_DIRECTORY / f"model-{version}-logits.npy")
    np.testing.assert_allclose(prediction.logits[0, 0], expected, atol=tolerance)
    assert prediction.threshold == threshold


@pytest.mark.parametrize("version", ["v1", "v2", "v3"])
def test_stored_results_give_stored_scores(version):
    [result] = read_results(STORED_DIRECTORY / f"results-{version}.json").values()
    assert result.scores["mean_dice"] == pytest.approx(0.6285398, abs=1e-6)
    assert len(result.frames) == 17
    assert sum(map(len, result.get_units())) == 11


@pytest.mark.parametrize("suffix", ["pth", "onnx"])
def test_format_3_model_applies_stored_rules(suffix):
    path = STORED_DIRECTORY / f"model-v3.{suffix}"
    inferencer = PolypInferencer(path, device="cpu", precision="float32", view="full")
    segmentation = inferencer(FRAMES_DIRECTORY / "00.png").segmentation
    expected = np.load(STORED_DIRECTORY / "model-v3-logits.npy")
    np.testing.assert_allclose(segmentation.logits, expected, atol=1e-3)
    assert segmentation.candidate_mask.any()
    assert inferencer.track_rule.min_area == 0.001


def test_format_1_dinov2_gives_stored_logits(dinov2_path):
    prediction = PolypInferencer(dinov2_path, device="cpu")(FRAMES_DIRECTORY / "00.png")
    expected = np.load(STORED_DIRECTORY / f"{dinov2_path.stem}-logits.npy")
    np.testing.assert_allclose(prediction.logits[0, 0], expected, atol=1e-5)


def test_format_1_dinov2_resumes_with_its_optimizer_state(dinov2_path, monkeypatch, capsys):
    stored = torch.load(dinov2_path)
    generate_images(Path("data"), 8, (60, 50))
    Path("saved.py").write_text(stored["meta"]["cfg"])
    Path("run").mkdir()
    dinov2_path.copy(Path("run/epoch_1.pth"))
    assert "max_epochs was 2" in run_failing_command(
        capsys, "train", "saved.py", "--resume", "--cfg-options", "train_cfg.max_epochs=3"
    )
    # Without optimizer steps, the saved moments are the loaded ones.
    monkeypatch.setattr(torch.optim.AdamW, "step", lambda self: None)
    assert run_command("train", "saved.py", "--resume") == 0
    resumed = torch.load("run/epoch_2.pth")
    assert resumed["meta"]["iter"] == 4
    expected, actual = collect_first_moments(stored), collect_first_moments(resumed)
    assert actual.keys() == expected.keys()
    assert all(actual[key].equal(expected[key]) for key in expected)
    assert run_command("test", "saved.py", "run") == 0


def test_only_format_1_takes_other_transforms_from_config():
    stored = [dict(type="SmoothResize", size=(64, 64))]
    configured = [dict(type="CLAHE"), dict(type="SmoothResize", size=(96, 96))]
    assert migrate_test_pipeline(stored, configured, 1) == [dict(type="CLAHE"), *stored]
    assert migrate_test_pipeline(stored, configured, None) == stored
