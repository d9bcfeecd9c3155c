"""The authors' networks and the benchmark's evaluator, on synthetic inputs."""

import json
from functools import cache

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from conformance import stand_in
from helpers import CONFORMANCE, run_command, run_documented_onnx_loop, run_failing_command

from mmseg_polyp import PolypInferencer
from mmseg_polyp.checkpoint.model_file import ModelFile
from mmseg_polyp.evaluation.scoring import score_directories
from mmseg_polyp.fileio.images import read_image
from mmseg_polyp.fileio.masks import read_probability_map
from mmseg_polyp.streaming import dmr

FRAMES = [read_image(path) for path in sorted((CONFORMANCE / "frames").iterdir())]
SIZE = (160, 128)
VIDEO_MODELS, IMAGE_MODELS = ["cmsa_pvt", "cmsa_res2net"], ["ssformer_s", "ssformer_l"]


@pytest.fixture(scope="module")
def get_converted_model(tmp_path_factory):
    directory = tmp_path_factory.mktemp("converted")

    @cache
    def convert_model(name):
        prefix = "module." if name in ("cmsa_pvt", "ssformer_l") else ""
        torch.save(
            {prefix + key: value for key, value in stand_in.build_state_dict(name).items()},
            directory / "raw.pth",
        )
        assert run_command("convert", directory / "raw.pth", directory / f"{name}.pth") == 0
        return directory / f"{name}.pth"

    return convert_model


def load_expected_logits(name):
    """The frames to compare, and their logits at the input's size."""
    stored = np.load(CONFORMANCE / name / "expected.npz")
    if name in IMAGE_MODELS:
        return [0, 20], torch.tensor(stored["logits"])
    logits = F.interpolate(torch.tensor(stored["stream_pred3"])[None], SIZE[::-1], mode="bilinear")
    return list(range(1, 24)), logits[0, 1:]


def load_expected_references(name):
    return np.load(CONFORMANCE / name / "expected.npz")["stream_references"][1:].tolist()


@pytest.mark.parametrize(
    "name, count",
    [("ssformer_s", 29_309_889), ("cmsa_pvt", 25_791_557), ("cmsa_res2net", 29_610_429)],
)
def test_parameter_counts_match_released_networks(get_converted_model, name, count):
    segmentor = ModelFile.load(get_converted_model(name)).segmentor
    assert sum(parameter.numel() for parameter in segmentor.parameters()) == count
    if name == "ssformer_s":
        assert (
            sum(parameter.numel() for parameter in segmentor.decode_head.parameters()) == 5_113_601
        )


@pytest.mark.parametrize("name", IMAGE_MODELS)
def test_ssformer_logits_match_reference(get_converted_model, name):
    model, (frames, logits) = (
        PolypInferencer(get_converted_model(name), SIZE, device="cpu"),
        load_expected_logits(name),
    )
    actual = torch.cat([model(FRAMES[index]).logits[0] for index in frames])
    assert (actual - logits).abs().max() < 2e-4


@pytest.mark.parametrize("name", VIDEO_MODELS)
def test_cmsa_net_clip_logits_match_reference(get_converted_model, name):
    segmentor = ModelFile.load(get_converted_model(name)).segmentor
    clip = torch.tensor(np.stack([FRAMES[i] for i in (0, 7, 18, 19, 20, 21)])).permute(0, 3, 1, 2)
    actual = segmentor.decode_head.forward_clips(segmentor.extract_feat(clip / 255), 6, 2)
    stored = np.load(CONFORMANCE / name / "expected.npz")
    for index, logits in enumerate(actual, 1):
        np.testing.assert_allclose(logits[:, 0], stored[f"clip_pred{index}"], atol=1e-4)


@pytest.mark.parametrize("name", VIDEO_MODELS)
def test_cmsa_net_stream_and_dmr_scores_match_reference(get_converted_model, name, monkeypatch):
    scores, score_descriptors = [], dmr.score_descriptors
    monkeypatch.setattr(
        dmr,
        "score_descriptors",
        lambda *args: scores.append(score_descriptors(*args)) or scores[-1],
    )
    stream = PolypInferencer(get_converted_model(name), SIZE, device="cpu").stream()
    results = [stream(frame) for frame in FRAMES][1:]
    assert [list(result.references) for result in results] == load_expected_references(name)
    assert (
        torch.cat([result.logits[0] for result in results]) - load_expected_logits(name)[1]
    ).abs().max() < 1e-4
    for row in json.loads((CONFORMANCE / name / "dmr_scores.json").read_text()):
        actual = torch.cat(scores[2 * row["frame"] :][:2])
        expected = [
            [row[f"{slot}_{source}"] for slot in ("semantic", "confidence")]
            for source in ("candidate", "slot")
        ]
        np.testing.assert_allclose(actual, expected, atol=2e-5)


@pytest.mark.parametrize("name", VIDEO_MODELS + IMAGE_MODELS)
def test_predict_probabilities_match_reference(get_converted_model, name, tmp_path):
    options = "--probabilities", "--precision", "float32", "--device", "cpu", "--size", *SIZE
    assert (
        run_command(
            "predict", get_converted_model(name), CONFORMANCE / "frames", "--out", "out", *options
        )
        == 0
    )
    for index, logits in zip(*load_expected_logits(name), strict=True):
        saved = read_probability_map(tmp_path / f"out/probabilities/{index:02}.png")
        assert np.abs(saved - 255 * logits.sigmoid().numpy()).max() < 0.52


@pytest.mark.parametrize("name", ["cmsa_pvt", "cmsa_res2net", "ssformer_s"])
def test_onnx_outputs_match_reference(get_converted_model, name):
    assert run_command("export", get_converted_model(name), "model.onnx", "--size", *SIZE) == 0
    outputs = run_documented_onnx_loop(FRAMES)
    frames, logits = load_expected_logits(name)
    np.testing.assert_allclose(outputs["probability"][frames], logits.sigmoid(), atol=1e-4)
    if name in VIDEO_MODELS:
        assert outputs["references"][1:, 0].tolist() == load_expected_references(name)


def test_convert_reports_invalid_inputs(capsys, tmp_path):
    weights = stand_in.build_state_dict("cmsa_pvt")
    torch.save(weights | {"x2_ms_tca.extra": torch.ones(1)}, "unknown.pth")
    del weights["Low_RFB.br2.1.bn.bias"]
    torch.save(weights, "missing.pth")
    torch.save({"fc.weight": torch.ones(1)}, "other.pth")
    assert "x2_ms_tca.extra is unknown" in run_failing_command(
        capsys, "convert", "unknown.pth", "out.pth"
    )
    assert "Low_RFB.br2.1.bn.bias is missing" in run_failing_command(
        capsys, "convert", "missing.pth", "out.pth"
    )
    assert "neither" in run_failing_command(capsys, "convert", "other.pth", "out.pth")
    assert "convert" in run_failing_command(
        capsys, "predict", "missing.pth", CONFORMANCE / "frames", "--out", "o"
    )
    assert "already exists" in run_failing_command(capsys, "convert", "other.pth", "other.pth")
    assert not (tmp_path / "out.pth").exists()


@pytest.mark.parametrize("protocol", ["image", "sun-seg"])
def test_metrics_match_benchmark_evaluator(protocol):
    directory = CONFORMANCE / "metrics"
    expected = json.loads((directory / "expected.json").read_text())
    [result] = score_directories(directory / "pred", directory / "gt", protocol)[0].values()
    for name, value in expected[f"{protocol.replace('-', '_')}_protocol"].items():
        assert result.scores[name] == pytest.approx(value, abs=1e-6)
    assert result.group_by_clip().keys() == expected["frames"].keys()
    for clip, frames in result.group_by_clip().items():
        for frame, row in zip(frames, expected["frames"][clip], strict=True):
            assert frame.stem == row.pop("name")
            assert {name: frame.values[name] for name in row} == pytest.approx(row, abs=1e-6)
