from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from helpers import generate_frames, load_test_config, run_failing_command, save_image

from mmseg_polyp import PolypInferencer, apis
from mmseg_polyp.checkpoint.loading import read_checkpoint
from mmseg_polyp.checkpoint.metadata import ModelMetadata
from mmseg_polyp.checkpoint.model_file import ModelFile
from mmseg_polyp.datasets.synthetic.camera import simulate_clip
from mmseg_polyp.datasets.synthetic.generation import generate_scene
from mmseg_polyp.errors import DatasetError
from mmseg_polyp.evaluation.calibration import format_calibration
from mmseg_polyp.evaluation.event_table import format_results
from mmseg_polyp.fileio.masks import read_probability_map

SIZE = (120, 100)


def write_manifest(directory):
    """Write validation stills and clips, with and without polyps. The test image is missing."""
    lines = ["image,mask,clip,split,fps", "missing.png,none,,test,"]
    image, mask = generate_scene(np.random.default_rng(100), SIZE)
    for index, (frame, frame_mask) in enumerate(simulate_clip(image, mask, 0, range(8), 0)):
        save_image(directory / f"polyp{index}.png", frame[..., ::-1])
        save_image(directory / f"mask{index}.png", frame_mask * np.uint8(255))
        lines.append(f"polyp{index}.png,mask{index}.png,polyp,val,10")
    for index in range(12):
        # A small polyp that is labeled polyp-free gives the model a weak false alarm.
        frame = np.full((100, 120, 3), (200, 110, 100), np.uint8)
        frame[:25, :30] = generate_frames(1, SIZE, seed=index)[0][::4, ::4]
        save_image(directory / f"normal{index}.png", frame)
        lines.append(f"normal{index}.png,none," + ("normal,val,10" if index < 6 else ",val,"))
    (directory / "manifest.csv").write_text("\n".join(lines))
    return directory / "manifest.csv"


@pytest.fixture(scope="module")
def calibrated(tmp_path_factory, pld_work_dir):
    directory = tmp_path_factory.mktemp("calibrated")
    manifest = write_manifest(directory)
    source_path = directory / "half.pth"
    ModelFile.load(pld_work_dir).save(source_path, half=True)
    output = apis.calibrate_model(
        source_path,
        manifest,
        directory / "out" / "model.pth",
        max_false_alarm_rate=0.5,
        max_false_events=60,
    )
    cfg = load_test_config("demo_pld", manifest, directory / "run")
    tested = apis.test_model(cfg, output.model_path, directory / "maps", split="val")
    return SimpleNamespace(source_path=source_path, tested=tested, **output._asdict())


def test_test_of_calibrated_model_prints_same_tables(calibrated):
    tables = format_results(calibrated.tested.subsets)
    assert "false_events_per_minute" in tables
    assert "\nsplit " in tables
    assert tables in format_calibration(calibrated.calibration)


def test_results_of_val_split_are_not_primary(calibrated):
    assert calibrated.tested.results_path.name != "results.json"
    assert {subset.split for subset in calibrated.tested.subsets.values()} == {"val"}


def test_calibration_keeps_float16_weights_and_provenance(calibrated):
    source, result = map(read_checkpoint, (calibrated.source_path, calibrated.model_path))
    assert torch.float16 in {tensor.dtype for tensor in result["state_dict"].values()}
    torch.testing.assert_close(result["state_dict"], source["state_dict"], atol=0, rtol=0)
    provenance = ModelMetadata.from_checkpoint(result).provenance.to_dict()
    assert provenance.pop("calibration")["options"]["max_false_events"] == 60
    assert provenance == ModelMetadata.from_checkpoint(source).provenance.to_dict()


def test_calibration_writes_only_model_and_figure(calibrated):
    paths = sorted(calibrated.model_path.parent.iterdir())
    assert paths == [calibrated.figure_path, calibrated.model_path]


def test_still_rule_in_test_matches_predict(pld_work_dir, image_data_root):
    model = ModelFile.load(pld_work_dir)
    model.metadata.model["test_cfg"]["stills"] = dict(confidence=0.6, area=0.12)
    model.save(Path("model.pth"))
    cfg = load_test_config("demo_pld", image_data_root)
    frames = apis.test_model(cfg, "model.pth", "out").subsets["Generated-A"].frames
    inferencer = PolypInferencer("model.pth", device="cpu", view="full")
    predictions = [inferencer(frame.image_path) for frame in frames]
    assert any(prediction.segmentation.candidate_mask.any() for prediction in predictions)
    for frame, prediction in zip(frames, predictions, strict=True):
        saved_map = read_probability_map(Path(frame.prediction_path)).astype(int)
        assert np.abs(prediction.probability_map - saved_map).max() <= 1


def test_calibration_rejects_data_without_val_split(pld_work_dir, image_data_root):
    with pytest.raises(DatasetError, match="has no val split"):
        apis.calibrate_model(pld_work_dir, image_data_root, "out.pth", max_false_alarm_rate=0.1)


def test_calibration_rejects_training_frames(pld_work_dir, image_data_root):
    with pytest.raises(DatasetError, match="was trained on"):
        apis.calibrate_model(
            pld_work_dir, image_data_root, "out.pth", max_false_alarm_rate=0.1, val_fraction=0.5
        )


def test_calibrate_command_does_not_overwrite_its_input(capsys):
    Path("model.pth").touch()
    arguments = ("model.pth", "--data-root", ".", "--out", "model.pth", "--max-false-events", 1)
    assert "already exists" in run_failing_command(capsys, "calibrate", *arguments)
