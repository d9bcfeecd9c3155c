import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
from helpers import (
    REPOSITORY,
    generate_frames,
    load_test_config,
    run_command,
    run_documented_onnx_loop,
    run_failing_command,
)

from mmseg_polyp import PolypInferencer
from mmseg_polyp.checkpoint import ModelFile
from mmseg_polyp.inference.onnx import export


@pytest.fixture(scope="module")
def default_path(cma_work_dir, tmp_path_factory):
    path = tmp_path_factory.mktemp("export") / "model.onnx"
    assert run_command("export", cma_work_dir, path) == 0
    return path


@pytest.fixture(scope="module")
def bare_path(cma_work_dir, tmp_path_factory):
    path = tmp_path_factory.mktemp("export") / "bare.onnx"
    with pytest.MonkeyPatch.context() as patch:
        # As on a Python version for which ONNX Runtime has no build.
        patch.setitem(sys.modules, "onnxruntime", None)
        assert run_command("export", cma_work_dir, path, "--bare") == 0
    return path


def has_antialiased_resize(model_proto):
    attributes = (attribute for node in model_proto.graph.node for attribute in node.attribute)
    return any(attribute.name == "antialias" and attribute.i for attribute in attributes)


def test_documented_loop_matches_predict(cma_work_dir, default_path):
    pytest.importorskip("onnxruntime")
    default_path.copy(Path("model.onnx"))
    frames = generate_frames(8, (333, 250))
    stream = PolypInferencer(cma_work_dir, device="cpu").stream()
    expected = [stream(frame).probability for frame in frames]
    assert np.abs(run_documented_onnx_loop(frames)["probability"] - expected).mean() < 1e-3


def test_export_contains_no_local_paths(default_path):
    assert str(REPOSITORY).encode() not in default_path.read_bytes()


@pytest.mark.parametrize("path_fixture", ["default_path", "bare_path"])
def test_predict_on_export_matches_checkpoint(cma_work_dir, path_fixture, request):
    checkpoint_stream = PolypInferencer(cma_work_dir, device="cpu").stream()
    onnx_stream = PolypInferencer(request.getfixturevalue(path_fixture), device="cpu").stream()
    for frame in generate_frames(6):
        expected, actual = checkpoint_stream(frame), onnx_stream(frame)
        assert np.abs(actual.probability - expected.probability).max() < 1e-3
        assert actual.references == expected.references


def test_export_that_differs_from_torch_is_not_written(pld_work_dir, monkeypatch, capsys, tmp_path):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    trace_module = export.trace_module

    def trace_then_change_bias(module, *args, **kwargs):
        model_proto = trace_module(module, *args, **kwargs)
        module.network.head.conv_seg.bias += 0.2
        return model_proto

    monkeypatch.setattr(export, "trace_module", trace_then_change_bias)
    assert "differ from torch" in run_failing_command(capsys, "export", pld_work_dir, "model.onnx")
    assert not list(tmp_path.iterdir())


def test_bare_export_meets_tensorrt_constraints(bare_path):
    model_proto = onnx.load(bare_path)
    assert not has_antialiased_resize(model_proto)
    for value in model_proto.graph.input:
        assert all(dim.dim_value for dim in value.type.tensor_type.shape.dim)
        assert value.type.tensor_type.elem_type != onnx.TensorProto.UINT8


def test_bare_export_documents_its_input(bare_path):
    properties = {entry.key: entry.value for entry in onnx.load(bare_path).metadata_props}
    assert "RGB float32" in properties["input"]
    assert "Pillow" in properties["left_to_the_caller"]


def test_position_embedding_resize_is_constant_folded():
    model_options = dict(
        backbone=dict(embed_dim=48, num_heads=1, depth=2, out_indices=(0, 1)),
        neck=dict(in_channels=48, scales=(2, 1)),
        decode_head=dict(in_channels=[64, 64]),
    )
    cfg = load_test_config("pld_dinov2-s_24e_pranet-336", model=model_options)
    model = ModelFile.from_config(cfg)
    torch.nn.init.normal_(model.segmentor.backbone.network.pos_embed, std=10)
    model.save(Path("vit.pth"))
    # The command itself compares the file with torch.
    assert run_command("export", "vit.pth", "vit.onnx", "--bare", "--size", 144, 112) == 0
    assert not has_antialiased_resize(onnx.load("vit.onnx"))
