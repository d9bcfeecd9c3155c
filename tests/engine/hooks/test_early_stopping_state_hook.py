"""mmengine's ``EarlyStoppingHook`` with our metrics and checkpoints."""

import shutil
from pathlib import Path

import pytest
from helpers import (
    assert_equal_weights,
    interrupt_training,
    load_test_config,
    read_curve,
    write_small_dataset,
)

from mmseg_polyp import apis
from mmseg_polyp.checkpoint.loading import read_checkpoint
from mmseg_polyp.engine import is_early_stopped

# Dice cannot improve by 2, so training stops at the third validation.
EARLY_STOPPING = dict(
    type="EarlyStoppingHook",
    monitor="mean_dice",
    rule="greater",
    min_delta=2,
    patience=2,
    strict=True,
)


def load_early_stopping_config(hook=EARLY_STOPPING, **options):
    options = dict(train_cfg=dict(max_epochs=6), custom_hooks=[hook]) | options
    return load_test_config("demo_pld", "data", **options)


def train_with_early_stopping(resume=False, **options):
    return apis.train_model(load_early_stopping_config(**options), resume, val_fraction=0.3)


@pytest.fixture(scope="module")
def stopped_run_template(tmp_path_factory):
    directory = tmp_path_factory.mktemp("early_stopping")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(directory)
        write_small_dataset("data")
        train_with_early_stopping()
    return directory


@pytest.fixture
def stopped_run(stopped_run_template):
    """Copy a dataset to ``data``, and a run that stopped after 3 of 6 epochs to ``run``."""
    shutil.copytree(stopped_run_template, ".", dirs_exist_ok=True)


@pytest.mark.usefixtures("stopped_run")
def test_only_the_last_checkpoint_is_marked_as_stopped():
    assert apis.get_model_path("run").name == "epoch_3.pth"
    assert is_early_stopped(read_checkpoint("run")["meta"])
    assert not is_early_stopped(read_checkpoint("run/epoch_2.pth")["meta"])


@pytest.mark.usefixtures("stopped_run")
def test_stopped_run_is_not_reported_as_unfinished(caplog):
    assert apis.test_model(load_early_stopping_config(), "run").results_path.name == "results.json"
    assert "not finished" not in caplog.text


@pytest.mark.usefixtures("stopped_run")
def test_resume_does_not_train_a_stopped_run():
    original_content = Path("run/epoch_3.pth").read_bytes()
    assert train_with_early_stopping(resume=True).name == "epoch_3.pth"
    assert Path("run/epoch_3.pth").read_bytes() == original_content


@pytest.mark.usefixtures("stopped_run")
def test_load_from_a_stopped_run_starts_a_new_count():
    assert train_with_early_stopping(work_dir="tuned", load_from="run").name == "epoch_3.pth"


@pytest.mark.usefixtures("small_data_root", "cpu_training")
def test_resumed_run_stops_at_the_same_epoch():
    train_with_early_stopping(work_dir="uninterrupted")
    second_validation_iteration = list(read_curve("uninterrupted", "val_loss"))[1]
    with interrupt_training(second_validation_iteration), pytest.raises(KeyboardInterrupt):
        train_with_early_stopping()
    assert train_with_early_stopping(resume=True).name == "epoch_3.pth"
    assert_equal_weights("uninterrupted", "run")


@pytest.mark.usefixtures("small_data_root")
def test_stop_between_checkpoint_intervals_saves_a_checkpoint():
    hook = EARLY_STOPPING | dict(monitor="val_loss", rule=None, min_delta=100)
    checkpoint_path = train_with_early_stopping(
        hook=hook, **{"default_hooks.checkpoint.interval": 5}
    )
    assert checkpoint_path.name == "epoch_3.pth"
    assert is_early_stopped(read_checkpoint(checkpoint_path)["meta"])


@pytest.mark.usefixtures("small_data_root")
def test_iter_based_run_stays_stopped():
    train_cfg = dict(_delete_=True, type="IterBasedTrainLoop", max_iters=12, val_interval=2)
    assert train_with_early_stopping(train_cfg=dict(train_cfg)).name == "iter_6.pth"
    assert train_with_early_stopping(resume=True, train_cfg=dict(train_cfg)).name == "iter_6.pth"
