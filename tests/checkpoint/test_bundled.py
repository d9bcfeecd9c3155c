"""The trained models that ship with the package."""

import numpy as np
import pytest
import torch
from helpers import (
    find_heavy_imports,
    generate_frames,
    load_test_config,
    read_csv_rows,
    run_command,
    write_video,
)

from mmseg_polyp import PolypInferencer
from mmseg_polyp.checkpoint import ModelFile, ModelMetadata, list_bundled_models

REALTIME_MODEL = "polyp-realtime"
TRAINING_CONFIGS = {
    "polyp-realtime": "pld-peak_mobilenetv3-l_3e_many-hospitals-256",
    "polyp-accurate": "pld-peak_dinov2-s_2e_many-hospitals-336",
}
MAX_PARAMETER_COUNTS = {"polyp-realtime": 5e6, "polyp-accurate": 25e6}


@pytest.fixture(scope="module", params=TRAINING_CONFIGS)
def model_name(request):
    return request.param


@pytest.fixture(scope="module")
def model(model_name):
    return ModelFile.load(model_name)


@pytest.fixture(scope="module")
def video_path(tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("video") / "a.mp4", generate_frames(8, (600, 520)))


@pytest.fixture(scope="module")
def cpu_inferencer():
    """The real-time model with its default back end. Creating it fills the graph cache."""
    return PolypInferencer(REALTIME_MODEL, device="cpu")


def assert_matches_torch_on_cpu(inferencer, video_path):
    reference = PolypInferencer(inferencer.name, backend="torch", device="cpu")
    pairs = zip(inferencer.predict(video_path), reference.predict(video_path), strict=True)
    for actual, expected in pairs:
        assert np.abs(actual.probability - expected.probability).mean() < 1e-4


def test_metadata_matches_training_config(model, model_name):
    cfg = load_test_config(TRAINING_CONFIGS[model_name])
    assert model.metadata.get_settings() == ModelMetadata.from_config(cfg).get_settings()


def test_metadata_matches_fine_tuning_config(model, model_name):
    cfg = load_test_config(model_name.replace("polyp", "finetune"))
    assert cfg.load_from == model_name
    assert model.metadata.get_settings() == ModelMetadata.from_config(cfg).get_settings()


def test_parameter_count_is_within_limit(model, model_name):
    parameter_count = sum(parameter.numel() for parameter in model.segmentor.parameters())
    assert parameter_count <= MAX_PARAMETER_COUNTS[model_name]


def test_total_file_size_is_within_limit():
    assert sum(path.stat().st_size for path in list_bundled_models().values()) <= 55e6


def test_models_command_prints_model_card(model_name, capsys):
    assert run_command("models", model_name) == 0
    card = capsys.readouterr().out
    assert "research only" in card
    assert f"test {TRAINING_CONFIGS[model_name]} {model_name}" in card
    assert run_command("models") == 0
    assert card in capsys.readouterr().out


def test_default_cpu_backend_is_openvino_and_matches_torch(cpu_inferencer, video_path):
    assert cpu_inferencer.runtime.backend == "openvino"
    assert_matches_torch_on_cpu(cpu_inferencer, video_path)


@pytest.mark.usefixtures("cpu_inferencer")
def test_predict_with_cached_graph_does_not_import_torch(video_path):
    args = "predict", REALTIME_MODEL, video_path, "--out", "out", "--device", "cpu"
    assert not find_heavy_imports(*args)
    assert len(read_csv_rows()) == 8


def test_fine_tuning_starts_from_bundled_weights(image_data_root):
    data_args = "--data-root", image_data_root, "--fold", "1/2"
    options = "train_cfg.max_epochs=1", "train_dataloader.dataset.weight=0.4", "log_level=ERROR"
    test_args = "test", "finetune-realtime", REALTIME_MODEL, "--work-dir", "baseline"
    train_args = "train", "finetune-realtime", "--work-dir", "run", "--cfg-options", *options
    assert run_command(*test_args, *data_args) == 0
    assert run_command(*train_args, *data_args) == 0
    initial_weight = ModelFile.load(REALTIME_MODEL).segmentor.decode_head.conv_seg.weight
    tuned_weight = ModelFile.load("run").segmentor.decode_head.conv_seg.weight
    assert 0 < (tuned_weight - initial_weight).abs().max() < 1e-3


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_default_gpu_backend_is_cuda_graph_and_matches_cpu(model_name, video_path):
    inferencer = PolypInferencer(model_name)
    assert inferencer.runtime.backend == "cuda-graph"
    assert_matches_torch_on_cpu(inferencer, video_path)
