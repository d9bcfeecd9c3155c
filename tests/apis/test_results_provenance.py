"""What ``test_model`` records about a result, and its checks for training data in a test."""

import shutil
from pathlib import Path

import pytest
import torch
from helpers import (
    compute_test_scores,
    generate_sample,
    load_test_config,
    run_command,
    run_failing_command,
    save_image,
    write_small_dataset,
)

from mmseg_polyp import __version__, apis
from mmseg_polyp.checkpoint.loading import read_checkpoint
from mmseg_polyp.checkpoint.model_file import ModelFile
from mmseg_polyp.evaluation.results import read_results, read_results_provenance
from mmseg_polyp.fileio.masks import read_probability_map

QUIET = "--cfg-options", "log_level=ERROR"


def get_fold_options(fold):
    return "--data-root", "data", "--fold", fold, *QUIET, "train_cfg.max_epochs=1"


@pytest.fixture
def untested_work_dir(pld_work_dir):
    return shutil.copytree(pld_work_dir, Path("run"), ignore=shutil.ignore_patterns("results*"))


@pytest.fixture(scope="module")
def fold_runs_template(tmp_path_factory):
    directory = tmp_path_factory.mktemp("folds")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(directory)
        write_small_dataset("data")
        command = "train", "demo_pld", "--work-dir"
        assert run_command(*command, "first", *get_fold_options("1/2")) == 0
        assert run_command(*command, "tuned", *get_fold_options("2/2"), "load_from=first") == 0
        # Images must be recognized whatever their masks.
        for mask_path in Path("data/train/masks").iterdir():
            save_image(mask_path, generate_sample(99)[1])
    return directory


@pytest.fixture
def fold_runs(fold_runs_template):
    """Copy ``data``, the run ``first`` of fold 1/2, and ``tuned``, its fine-tuning on fold 2/2."""
    shutil.copytree(fold_runs_template, ".", dirs_exist_ok=True)


def test_results_record_their_provenance(untested_work_dir, image_data_root):
    apis.test_model(load_test_config("demo_pld", image_data_root), untested_work_dir)
    provenance = read_results_provenance(untested_work_dir)
    assert provenance.version == __version__
    assert provenance.config_name == "demo_pld"
    assert provenance.iteration == 48
    assert provenance.paths["data"] == [str(image_data_root)]


def test_results_json_is_reserved_for_the_last_checkpoint(untested_work_dir, image_data_root):
    other_model = ModelFile.load(untested_work_dir)
    other_model.segmentor.decode_head.conv_seg.weight *= -1
    other_model.save(Path("other.pth"))
    cfg = load_test_config("demo_pld", image_data_root)
    assert apis.test_model(cfg, "other.pth").results_path.name != "results.json"
    assert apis.test_model(cfg, untested_work_dir).results_path == Path("run/results.json")


def test_different_tests_write_separate_files(untested_work_dir, image_data_root, small_data_root):
    cfg = load_test_config("demo_pld", image_data_root)
    primary_path = apis.test_model(cfg, untested_work_dir).results_path
    primary_results = primary_path.read_bytes()
    other_data_cfg = load_test_config("demo_pld", small_data_root)
    threshold_option = {"model.decode_head.threshold": 0.9}
    other_threshold_cfg = load_test_config("demo_pld", image_data_root, **threshold_option)
    paths = {
        apis.test_model(cfg, untested_work_dir, tta=True).results_path,
        apis.test_model(other_data_cfg, untested_work_dir).results_path,
        apis.test_model(other_threshold_cfg, untested_work_dir).results_path,
    }
    assert len(paths) == 3
    assert len({read_results_provenance(path).test_data_hash for path in paths}) == 2
    assert primary_path.read_bytes() == primary_results
    assert apis.test_model(cfg, untested_work_dir).results_path == primary_path


def test_different_mmseg_datasets_write_separate_files(pld_work_dir, small_data_root):
    results_paths = set()
    for split in ("train", "test"):
        directory = Path(small_data_root, split)
        for mask_path in (directory / "masks").iterdir():
            save_image(mask_path, read_probability_map(mask_path) // 255)
        cfg = load_test_config("demo_pld")
        *transforms, pack = cfg.test_dataloader.dataset.pipeline
        cfg.test_dataloader.dataset = dict(
            type="BaseSegDataset",
            img_suffix=".png",
            metainfo=dict(classes=("background", "polyp")),
            data_prefix=dict(img_path=f"{directory}/images", seg_map_path=f"{directory}/masks"),
            pipeline=[*transforms, dict(type="LoadAnnotations"), pack],
        )
        results_paths.add(apis.test_model(cfg, pld_work_dir).results_path)
    assert sorted(len(read_results(path)["test"].frames) for path in results_paths) == [4, 17]


@pytest.mark.parametrize(
    "subset, expects_warning", [("TestDataset", False), ("TrainDataset", True)]
)
def test_training_frames_log_a_warning(
    subset, expects_warning, pld_work_dir, image_data_root, caplog
):
    compute_test_scores("demo_pld", image_data_root / subset, pld_work_dir)
    assert ("was trained on some of these frames" in caplog.text) == expects_warning


@pytest.mark.parametrize("epoch, expects_warning", [(8, False), (3, True)])
def test_unfinished_run_logs_a_warning(
    epoch, expects_warning, pld_work_dir, image_data_root, caplog
):
    checkpoint = read_checkpoint(pld_work_dir)
    checkpoint["meta"]["epoch"] = epoch
    Path("run").mkdir()
    torch.save(checkpoint, "run/epoch_1.pth")
    compute_test_scores("demo_pld", image_data_root, Path("run"))
    assert (f"not finished: it has reached epoch {epoch} of 8" in caplog.text) == expects_warning


@pytest.mark.usefixtures("fold_runs")
def test_held_out_fold_is_accepted(capsys):
    assert run_command("test", "demo_pld", "first", *get_fold_options("1/2")) == 0
    assert "trained on" not in capsys.readouterr().err


@pytest.mark.usefixtures("fold_runs")
def test_fold_that_trained_the_initial_weights_is_rejected(capsys):
    error = run_failing_command(capsys, "test", "demo_pld", "tuned", *get_fold_options("2/2"))
    assert "has seen that fold" in error


@pytest.mark.usefixtures("fold_runs")
def test_validation_fraction_that_trained_the_model_is_rejected(capsys):
    command = "test", "demo_pld", "first", "--data-root", "data", "--val-fraction", "0.3"
    error = run_failing_command(capsys, *command)
    assert "frames that val_fraction (--val-fraction) selects" in error
    assert "patient_id" not in error


@pytest.mark.usefixtures("fold_runs")
@pytest.mark.parametrize(
    "command",
    [
        ("test", "demo_pld", "first", "--fold", "1/2"),
        ("test", "demo_pld", "first", "--val-fraction", "0.5"),
        ("train", "demo_pld", "--work-dir", "first", "--resume", "--fold", "1/2"),
    ],
)
def test_format_2_run_that_ignored_patient_id_is_rejected_with_the_cause(command, capsys):
    checkpoint = read_checkpoint("first")
    checkpoint["meta"]["mmseg_polyp"]["format_version"] = 2
    torch.save(checkpoint, "first/epoch_1.pth")
    rows = [
        f"{image_path},{next(Path('data/train/masks').glob(f'{image_path.stem}.*'))},P{index % 4}"
        for index, image_path in enumerate(sorted(Path("data/train/images").iterdir()))
    ]
    Path("patients.csv").write_text("\n".join(["image,mask,patient_id", *rows]))
    options = "--data-root", "patients.csv", *QUIET, "train_cfg.max_epochs=1"
    error = run_failing_command(capsys, *command, *options)
    assert "ignored a manifest column such as patient_id" in error


@pytest.mark.usefixtures("fold_runs")
def test_other_fold_with_changed_images_is_rejected(capsys):
    for index, image_path in enumerate(sorted(Path("data/train/images").iterdir())):
        save_image(image_path, generate_sample(200 + index)[0])
    error = run_failing_command(capsys, "test", "demo_pld", "first", *get_fold_options("2/2"))
    assert "may have seen that fold" in error


@pytest.mark.usefixtures("fold_runs")
def test_compare_marks_results_on_training_frames(capsys):
    assert run_command("test", "demo_pld", "first", *get_fold_options("1/2")) == 0
    for work_dir in ("first", "tuned"):
        assert run_command("test", "demo_pld", work_dir, "--data-root", "data/train", *QUIET) == 0
    assert read_results_provenance(Path("tuned")).leaked_frame_count == 17
    capsys.readouterr()
    assert run_command("compare", "first", "tuned") == 0
    table, notes = capsys.readouterr()
    assert "tuned (trained on test frames)" in table
    assert "first (trained" not in table
    assert "comparing first/results" in notes
