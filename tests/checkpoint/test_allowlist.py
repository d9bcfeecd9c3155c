"""Stored metadata can neither import modules nor open files."""

import sys
from pathlib import Path

import pytest
import torch
from helpers import CONFORMANCE, REPOSITORY, run_failing_command

from mmseg_polyp import PolypInferencer
from mmseg_polyp.checkpoint import read_checkpoint
from mmseg_polyp.errors import CheckpointError

CONV_CONFIG = dict(type="ConvModule", in_channels=1, out_channels=1, kernel_size=1)


@pytest.mark.parametrize(
    "backbone",
    [
        dict(type="untrusted"),
        dict(type="untrusted.Net"),
        dict(type="mmpretrain.untrusted"),
        dict(type="ResNet", depth=18, _scope_="untrusted"),
        dict(type="ResNet", depth=18, norm_cfg=dict(type="untrusted.Net")),
        dict(type="TIMMBackbone", model_name="resnet18", norm_layer="untrusted.Net"),
        dict(type="TIMMBackbone", model_name="local-dir:untrusted"),
        dict(
            type="TransformersEncoder",
            family="pvt",
            out_indices=[],
            strides=[],
            attn_implementation="untrusted",
        ),
        dict(CONV_CONFIG, padding_mode="untrusted"),
        dict(CONV_CONFIG, padding="touch executed", padding_mode="os.system"),
        dict(type="CrossEntropyLoss", class_weight="untrusted.pkl"),
    ],
    ids=str,
)
def test_stored_model_config_cannot_import_modules(backbone, tmp_path, monkeypatch):
    (tmp_path / "untrusted.py").write_text("open('executed', 'w')")
    monkeypatch.syspath_prepend(tmp_path)
    checkpoint = read_checkpoint(REPOSITORY / "tests" / "stored" / "model-v1.pth")
    checkpoint["meta"]["mmseg_polyp"]["model"]["backbone"] = backbone
    torch.save(checkpoint, "bad.pth")
    with pytest.raises(CheckpointError, match=r"refusing bad\.pth"):
        PolypInferencer("bad.pth")
    assert "untrusted" not in sys.modules
    assert not Path("executed").exists()


@pytest.mark.parametrize(
    "transform",
    [dict(type="untrusted"), dict(type="Albu", transforms=[]), dict(type="LoadBiomedicalData")],
    ids=str,
)
def test_stored_pipeline_rejects_unsafe_transform(transform, cma_work_dir, image_data_root, capsys):
    checkpoint = read_checkpoint(cma_work_dir)
    checkpoint["meta"]["mmseg_polyp"].update(pipeline=[transform], origin={})
    torch.save(checkpoint, "bad.pth")
    assert "cannot be replayed" in run_failing_command(
        capsys, "predict", "bad.pth", CONFORMANCE / "frames" / "00.png", "--out", "out"
    )
    assert "cannot be replayed" in run_failing_command(
        capsys, "test", "demo_cma", "bad.pth", "--data-root", image_data_root
    )
