"""A user's own video head, through training, testing, streaming and ONNX export."""

import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from helpers import (
    generate_frames,
    run_command,
    run_documented_onnx_loop,
    run_failing_command,
    write_derived_config,
)
from mmseg.registry import MODELS

from mmseg_polyp import PolypInferencer
from mmseg_polyp.evaluation.results import read_results
from mmseg_polyp.fileio.masks import read_probability_map

HEAD_SOURCE = """
import torch
from mmseg.registry import MODELS
from mmseg_polyp.models import VideoHead
from mmseg_polyp.streaming.state import Step


@MODELS.register_module(force=True)
class RecurrentHead(VideoHead):
    def __init__(self, in_channels, channels, carry="token", **kwargs):
        super().__init__(in_channels[:1], channels=channels, in_index=[0], **kwargs)
        self.cell = torch.nn.Conv2d(in_channels[0] + channels, channels, 3, padding=1)

    def new_state(self, inputs):
        return (torch.zeros(1, self.channels, *inputs[0].shape[2:], device=inputs[0].device),)

    def step(self, inputs, state, size):
        hidden = self.cell(torch.cat([inputs[0], state[0]], dim=1)).tanh()
        return Step(self.cls_seg(hidden), (hidden,))

    def commit(self, step, test_cfg):
        return (step.state[0] * test_cfg["decay"],)
"""
CONFIG_SOURCE = """
custom_imports = dict(imports=["my_heads"])
model = dict(
    decode_head=dict(
        _delete_=True, type="RecurrentHead", in_channels=[16], channels=8, carry="token"
    ),
    test_cfg=dict(decay=0.9),
)
train_cfg = dict(max_epochs=3)
"""


def unregister_head():
    MODELS.module_dict.pop("RecurrentHead", None)
    sys.modules.pop("my_heads", None)


@pytest.fixture(scope="module")
def project_directory(clip_data_root, tmp_path_factory):
    """A directory with ``my_heads.py``, the trained ``run`` and its test output ``out``."""
    directory = tmp_path_factory.mktemp("custom_head")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(directory)
        patch.setattr(sys, "path", list(sys.path))
        Path("my_heads.py").write_text(HEAD_SOURCE)
        config_path = write_derived_config(CONFIG_SOURCE, base="demo_cma")
        options = "--data-root", clip_data_root, "--cfg-options", "log_level=ERROR"
        assert run_command("train", config_path, "--work-dir", "run", *options) == 0
        assert run_command("test", config_path, "run", "--out", "out", *options) == 0
    unregister_head()
    return directory


@pytest.fixture(autouse=True)
def isolated_imports(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    unregister_head()


def test_export_requires_the_module_of_the_head(project_directory, capsys):
    error = run_failing_command(capsys, "export", project_directory / "run", "model.onnx")
    assert "--import" in error


def test_stream_matches_the_test_output(project_directory, monkeypatch):
    monkeypatch.syspath_prepend(project_directory)
    import_module("my_heads")
    inferencer = PolypInferencer(project_directory / "run", device="cpu")
    for subset in read_results(project_directory / "out").values():
        stream = inferencer.stream()
        for frame in subset.frames:
            saved_map = read_probability_map(Path(frame.prediction_path)).astype(int)
            assert np.abs(stream(frame.image_path).probability_map - saved_map).max() <= 1
    # The state matters: without it, the last frame has another prediction.
    assert np.abs(inferencer(frame.image_path).probability_map - saved_map).max() > 5


def test_onnx_export_matches_the_stream(project_directory):
    Path("my_heads.py").write_text(HEAD_SOURCE)
    work_dir = project_directory / "run"
    assert run_command("export", work_dir, "model.onnx", "--import", "my_heads") == 0
    frames, stream = generate_frames(5, (96, 96)), PolypInferencer(work_dir, device="cpu").stream()
    expected = [stream(frame).probability for frame in frames]
    np.testing.assert_allclose(run_documented_onnx_loop(frames)["probability"], expected, atol=1e-4)
