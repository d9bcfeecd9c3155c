"""The ``experiments`` command, which calls ``run_experiments``."""

import csv
import io
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import (
    run_command,
    run_failing_command,
    write_derived_config,
    write_labeled_images,
    write_small_dataset,
)

from mmseg_polyp.checkpoint.loading import read_checkpoint
from mmseg_polyp.evaluation.methods import group_runs_by_method, read_runs
from mmseg_polyp.evaluation.results import read_results, read_results_provenance

OPTIONS = "--data-root", "data", "--cfg-options", "log_level=ERROR", "train_cfg.max_epochs=1"
COMMAND = "experiments", "demo_p*", "--work-dir", "all", *OPTIONS


@pytest.fixture(scope="module")
def finished_experiment_template(tmp_path_factory):
    directory = tmp_path_factory.mktemp("experiment")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(directory)
        write_small_dataset("data")
        assert run_command(*COMMAND) == 0
    return directory


@pytest.fixture
def finished_experiment(finished_experiment_template):
    """Copy the data and the output of ``COMMAND``, which ran in real subprocesses."""
    shutil.copytree(finished_experiment_template, ".", dirs_exist_ok=True)


@pytest.mark.usefixtures("finished_experiment")
def test_finished_run_is_skipped_and_compared(capfd):
    capfd.readouterr()
    assert run_command(*COMMAND) == 0
    output = capfd.readouterr().out
    assert "already finished" in output
    assert "95% interval" in output


@pytest.mark.usefixtures("finished_experiment")
@pytest.mark.parametrize(
    "option, expected_message",
    [
        ("randomness.seed=1", "other settings"),
        ("model.decode_head.threshold=0.3", "tested with other settings"),
    ],
)
def test_changed_settings_are_rejected(option, expected_message, capfd):
    assert expected_message in run_failing_command(capfd, *COMMAND, option)


@pytest.mark.usefixtures("finished_experiment")
@pytest.mark.parametrize(
    "split, expected_message",
    [("test", "tested with other data"), ("train", "training data has changed")],
)
def test_changed_data_is_rejected(split, expected_message, capfd):
    write_labeled_images(f"data/{split}/images", f"data/{split}/masks", [30])
    assert expected_message in run_failing_command(capfd, *COMMAND)


def test_foreign_test_directory_is_preserved(capsys):
    notes_path = Path("all/demo_pld/test/notes.txt")
    notes_path.parent.mkdir(parents=True)
    notes_path.write_text("user data")
    error = run_failing_command(capsys, "experiments", "demo_pld", "--work-dir", "all")
    assert "--work-dir" in error
    assert notes_path.read_text() == "user data"


@pytest.mark.usefixtures("small_data_root", "in_process_experiments")
def test_fine_tuning_is_a_separate_method(pld_work_dir, capsys):
    checkpoint = read_checkpoint(pld_work_dir)
    data_preprocessor = checkpoint["meta"]["mmseg_polyp"]["model"]["data_preprocessor"]
    data_preprocessor.update(mean=[0.0] * 3, std=[255.0] * 3)
    torch.save(checkpoint, "initial.pth")
    command = "experiments", "demo_pld", *OPTIONS
    assert run_command(*command, "load_from=initial.pth", "--work-dir", "tuned") == 0
    tuned_directory = Path("tuned/demo_pld/test")
    settings = read_results_provenance(tuned_directory).model_settings
    assert settings["model.data_preprocessor.std"] == [255] * 3
    error = run_failing_command(capsys, *command, "--work-dir", "tuned")
    assert "load_from was initial.pth" in error
    assert run_command(*command, "randomness.seed=1", "--work-dir", "scratch") == 0
    runs = read_runs([tuned_directory, Path("scratch/demo_pld/test")])
    assert len(group_runs_by_method(runs)) == 2


@pytest.mark.usefixtures("small_data_root", "in_process_experiments")
def test_seeds_and_folds_are_pooled_into_one_row_per_method(capsys):
    other_config = write_derived_config("model = dict(decode_head=dict(fusion='add'))", "added.py")
    command = "experiments", "demo_pld", other_config, "--seeds", 0, 1, "--folds", 2
    assert run_command(*command, "--work-dir", "all", *OPTIONS) == 0
    test_directories = sorted(Path("all").glob("*/*/test"), reverse=True)
    capsys.readouterr()
    assert run_command("compare", *test_directories, "--format", "csv", "--report", "all.html") == 0
    first_row, second_row = csv.DictReader(io.StringIO(capsys.readouterr().out))
    summaries = [(row["run"], row["runs"], row["frames"]) for row in (first_row, second_row)]
    assert summaries == [("demo_pld", "4", "17"), ("added", "4", "17")]

    results = [read_results(directory)["train"] for directory in test_directories[:4]]
    mean = np.mean([frame.values["mean_dice"] for result in results for frame in result.frames])
    deviation = np.std([result.scores["mean_dice"] for result in results], ddof=1)
    assert (float(first_row["mean_dice"]), float(first_row["sd"])) == pytest.approx(
        (mean, deviation)
    )
    expected_difference = float(second_row["mean_dice"]) - mean
    assert float(second_row["difference"]) == pytest.approx(expected_difference)

    second_fold_run = test_directories[0].parent
    command = "test", "demo_pld", second_fold_run, "--data-root", "data", "--fold", "1/2"
    assert "has seen that fold" in run_failing_command(capsys, *command)
