"""Evaluation through ``test_model`` and the ``test`` command."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import (
    compute_test_scores,
    is_close,
    load_test_config,
    run_command,
    run_failing_command,
    write_derived_config,
)

from mmseg_polyp import PolypInferencer, apis
from mmseg_polyp.checkpoint.model_file import ModelFile
from mmseg_polyp.errors import PolypError
from mmseg_polyp.evaluation.results import flatten_scores, read_results
from mmseg_polyp.fileio.images import read_image
from mmseg_polyp.fileio.masks import read_probability_map

LARGER_INPUT = (
    "pipeline = _base_.test_pipeline\npipeline[1].size = (224, 224)\n"
    "test_dataloader = dict(dataset=dict(pipeline=pipeline))"
)


def run_test_and_score(config_name, checkpoint, data_root, directory):
    """Write ``out/``, and the scores of the two commands to ``test.json`` and ``score.json``."""
    options = "--data-root", data_root, "--work-dir", directory / "run", "--out", directory / "out"
    options += "--json", directory / "test.json"
    assert run_command("test", config_name, checkpoint, *options) == 0
    score_options = "--json", directory / "score.json"
    assert run_command("score", directory / "out", data_root, *score_options) == 0
    return directory


def read_json(path):
    return json.loads(Path(path).read_text())


@pytest.fixture(scope="module")
def evaluation_directory(trained_run, tmp_path_factory):
    config_name, data_root, work_dir = trained_run
    return run_test_and_score(config_name, work_dir, data_root, tmp_path_factory.mktemp("tested"))


@pytest.fixture(scope="module")
def high_threshold_directory(pld_work_dir, image_data_root, tmp_path_factory):
    """The evaluation of ``model.pth``, which has a threshold of 0.9."""
    directory = tmp_path_factory.mktemp("threshold")
    model = ModelFile.load(pld_work_dir)
    model.metadata.head_config["threshold"] = 0.9
    model.save(directory / "model.pth")
    return run_test_and_score("demo_pld", directory / "model.pth", image_data_root, directory)


def test_scores_match_the_score_command(evaluation_directory):
    expected = read_json(evaluation_directory / "score.json")
    assert is_close(read_json(evaluation_directory / "test.json"), expected, 1e-8)


def test_saved_predictions_match_the_inferencer(trained_run, evaluation_directory):
    inferencer = PolypInferencer(trained_run.work_dir)
    for subset in read_results(evaluation_directory / "out").values():
        stream = inferencer.stream()
        for frame in subset.frames:
            prediction = stream(frame.image_path)
            saved_map = read_probability_map(Path(frame.prediction_path))
            assert np.abs(prediction.probability_map - saved_map.astype(int)).max() <= 1
            assert list(prediction.references) == (frame.references or [])


def test_saved_masks_match_the_probability_maps(evaluation_directory):
    for subset in read_results(evaluation_directory / "out").values():
        for frame in subset.frames:
            saved_map = read_probability_map(Path(frame.prediction_path))
            mask_path = Path(frame.prediction_path.replace("probabilities", "masks"))
            assert (read_probability_map(mask_path) == 255 * (saved_map > 127)).all()


def test_batch_size_does_not_change_scores(trained_run):
    expected = compute_test_scores(*trained_run, test_dataloader=dict(batch_size=1))
    for batch_size in (3, 61):
        scores = compute_test_scores(*trained_run, test_dataloader=dict(batch_size=batch_size))
        assert is_close(scores, expected)


def test_image_model_accepts_clips(clip_data_root, pld_work_dir):
    output = apis.test_model(load_test_config("demo_pld", clip_data_root), pld_work_dir)
    subset = output.subsets["TestEasyDataset/Seen"]
    assert subset.protocol == "sun-seg"
    assert subset.scores["dice"] > 0.5


def test_video_model_accepts_stills(image_data_root, cma_work_dir):
    options = dict(test_dataloader=dict(dataset=dict(type="PolypDataset")))
    scores = compute_test_scores("demo_cma", image_data_root, cma_work_dir, **options)
    assert scores["Generated-A/dice"] > 0.5


def test_tta_averages_over_flips(image_data_root, pld_work_dir):
    cfg = load_test_config("demo_pld", image_data_root)
    frame = apis.test_model(cfg, pld_work_dir, "out", tta=True).subsets["Generated-A"].frames[0]
    inferencer, image = PolypInferencer(pld_work_dir), read_image(Path(frame.image_path))
    flipped = [np.flip(inferencer(np.flip(image, axes)).probability, axes) for axes in ((), 0, 1)]
    expected = 255 * np.mean(flipped, axis=0)
    assert np.abs(read_probability_map(Path(frame.prediction_path)) - expected).max() < 1.5


def test_tta_rejects_a_video_model(clip_data_root, cma_work_dir):
    with pytest.raises(PolypError, match="image models"):
        apis.test_model(load_test_config("demo_cma", clip_data_root), cma_work_dir, tta=True)


def test_checkpoint_pipeline_overrides_config(pld_work_dir, image_data_root, pld_scores, caplog):
    scores = compute_test_scores(write_derived_config(LARGER_INPUT), image_data_root, pld_work_dir)
    assert is_close(scores, pld_scores, 1e-9)
    assert "checkpoint's pipeline.0.size=[96, 96]" in caplog.text


def test_checkpoint_test_cfg_overrides_config(cma_work_dir, clip_data_root, cma_scores):
    config_path = write_derived_config("model = dict(test_cfg=dict(dmr=None))", base="demo_cma")
    scores = compute_test_scores(config_path, clip_data_root, cma_work_dir)
    assert is_close(scores, cma_scores, 1e-9)


def test_checkpoint_normalization_overrides_config(image_data_root, pld_work_dir, pld_scores):
    model, model_path = ModelFile.load(pld_work_dir), Path("model.pth")
    data_preprocessor = model.metadata.model["data_preprocessor"]
    data_preprocessor.update(mean=[0.0] * 3, std=[255.0] * 3)
    model.save(model_path)
    scores = compute_test_scores("demo_pld", image_data_root, model_path)
    options = dict(model=dict(data_preprocessor=data_preprocessor))
    assert is_close(scores, compute_test_scores("demo_pld", image_data_root, model_path, **options))
    assert not is_close(scores, pld_scores)


def test_use_config_overrides_checkpoint(pld_work_dir, image_data_root, pld_scores):
    cfg = load_test_config(write_derived_config(LARGER_INPUT), image_data_root)
    scores = flatten_scores(apis.test_model(cfg, pld_work_dir, use_config=True).subsets)
    assert not is_close(scores["Generated-A/dice"], pld_scores["Generated-A/dice"], 0.01)


def test_stored_threshold_applies_to_test_and_score(high_threshold_directory, pld_scores):
    scores = read_json(high_threshold_directory / "test.json")
    assert is_close(scores, read_json(high_threshold_directory / "score.json"), 1e-8)
    assert scores["Generated-A/recall"] < pld_scores["Generated-A/recall"] - 0.02


def test_stored_threshold_applies_to_the_inferencer(high_threshold_directory):
    frame = read_results(high_threshold_directory / "out")["Generated-A"].frames[0]
    prediction = PolypInferencer(high_threshold_directory / "model.pth")(frame.image_path)
    assert (prediction.mask != (prediction.probability > 0.9)).sum() <= 1
    assert (prediction.probability > 0.5).sum() - prediction.mask.sum() > 1


def test_iou_metric_scores_the_predicted_masks(pld_work_dir, image_data_root):
    options = "--data-root", image_data_root, "--work-dir", "run", "--json", "iou.json"
    options += "--cfg-options", "log_level=ERROR", "test_evaluator.type=IoUMetric"
    assert run_command("test", "demo_pld", pld_work_dir, *options) == 0
    assert read_results(next(Path("run").glob("results*"))).keys() == {"Generated-A", "Generated-B"}
    inferencer = PolypInferencer(pld_work_dir)
    is_correct = [
        prediction.mask == (read_probability_map(directory / f"masks/{prediction.name}.png") > 0)
        for directory in sorted(image_data_root.glob("TestDataset/*"))
        for prediction in inferencer.predict(directory / "images")
    ]
    assert read_json("iou.json")["aAcc"] == pytest.approx(100 * np.mean(is_correct), abs=0.02)


def test_show_dir_receives_visualizations(image_data_root, pld_work_dir):
    options = "--data-root", image_data_root, "--work-dir", "run", "--show-dir", "visualizations"
    assert run_command("test", "demo_pld", pld_work_dir, *options) == 0
    assert len(list(Path("visualizations").rglob("*.png"))) >= 3


def test_checkpoint_of_another_model_is_rejected(image_data_root, cma_work_dir, capsys):
    command = "test", "demo_pld", cma_work_dir, "--data-root", image_data_root, "--work-dir", "run"
    assert "does not fit" in run_failing_command(capsys, *command)


def test_non_empty_output_directory_is_rejected(image_data_root, pld_work_dir, capsys):
    Path("out").mkdir()
    Path("out/notes.txt").touch()
    command = "test", "demo_pld", pld_work_dir, "--data-root", image_data_root, "--work-dir", "run"
    assert "not an empty directory" in run_failing_command(capsys, *command, "--out", "out")


@pytest.mark.parametrize(
    "config, expected_message",
    [("empty.py", "defines no model"), ("demo_pdl", "did you mean demo_pld?")],
)
def test_invalid_config_is_rejected(config, expected_message, pld_work_dir, capsys):
    Path("empty.py").touch()
    assert expected_message in run_failing_command(capsys, "test", config, pld_work_dir)


@pytest.mark.usefixtures("unlimited_workers")
def test_error_in_a_dataloader_worker_is_one_line(image_data_root, pld_work_dir, capsys):
    image_path = next(shutil.copytree(image_data_root, Path("data")).glob("TestDataset/*/images/*"))
    image_path.write_bytes(image_path.read_bytes()[:-400])
    command = "test", "demo_pld", pld_work_dir, "--data-root", "data", "--work-dir", "run"
    error = run_failing_command(capsys, *command, "--cfg-options", "test_dataloader.num_workers=1")
    assert error.startswith("error: cannot read")
    assert image_path.name in error
