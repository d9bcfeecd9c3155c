"""Training through ``train_model`` and the ``train`` command."""

from pathlib import Path

import numpy as np
import pytest
from helpers import (
    assert_equal_weights,
    generate_sample,
    load_test_config,
    read_curve,
    run_command,
    run_failing_command,
    train_briefly,
    write_derived_config,
)
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from mmseg_polyp import PolypInferencer
from mmseg_polyp.checkpoint.loading import read_checkpoint
from mmseg_polyp.checkpoint.model_file import ModelFile
from mmseg_polyp.data_index.selection import FrameSelection
from mmseg_polyp.datasets.wrappers import iter_leaf_datasets
from mmseg_polyp.utils.devices import resolve_device, supports_bfloat16

ONE_EPOCH = "--cfg-options", "log_level=ERROR", "train_cfg.max_epochs=1"
SAVE_BEST = "default_hooks.checkpoint.save_best"


def train_cma_with_amp_and_validation(data_root, work_dir):
    options = "--data-root", data_root, "--work-dir", work_dir, "--amp", "--val-fraction", 0.5
    assert run_command("train", "demo_cma", *options, *ONE_EPOCH) == 0
    return Path(work_dir)


def get_patients(dataloader_config):
    [dataset_config] = iter_leaf_datasets(dataloader_config.dataset)
    frames = FrameSelection.from_options(dataset_config).select_frames().frames
    return {frame.patient for frame in frames}


@pytest.fixture(scope="module")
def validated_work_dir(clip_data_root, tmp_path_factory):
    return train_cma_with_amp_and_validation(clip_data_root, tmp_path_factory.mktemp("validated"))


@pytest.mark.parametrize("scores_fixture", ["pld_scores", "cma_scores"])
def test_training_converges(scores_fixture, request):
    scores = request.getfixturevalue(scores_fixture)
    assert np.mean([value for key, value in scores.items() if key.endswith("/dice")]) > 0.6


@pytest.mark.usefixtures("cpu_training")
def test_same_seed_gives_equal_weights(clip_data_root):
    for work_dir in ("first", "second"):
        train_cma_with_amp_and_validation(clip_data_root, work_dir)
    assert_equal_weights("first", "second")


def test_amp_uses_bfloat16_if_supported(validated_work_dir):
    stored_config = read_checkpoint(validated_work_dir)["meta"]["cfg"]
    assert ("BFloat16OptimWrapper" in stored_config) == supports_bfloat16(resolve_device(None))


def test_val_fraction_shortens_the_epoch(validated_work_dir):
    # Half of 12 clips, with 3 windows each, in batches of 2.
    assert read_checkpoint(validated_work_dir)["meta"]["iter"] == 9


def test_val_fraction_holds_out_patients(validated_work_dir):
    cfg = load_test_config(validated_work_dir / "demo_cma.py")
    train_patients = get_patients(cfg.train_dataloader)
    val_patients = get_patients(cfg.val_dataloader)
    assert len(train_patients) == len(val_patients) == 6
    assert train_patients.isdisjoint(val_patients)


@pytest.mark.parametrize("metric", ["TrainDataset/mean_dice", "val_loss"])
def test_video_model_logs_validation_metric(validated_work_dir, metric):
    assert list(read_curve(validated_work_dir, metric)) == [9]


def test_test_dataloader_validates_on_request(small_data_root):
    config_path = write_derived_config("val_dataloader = _base_.test_dataloader")
    options = {"val_dataloader.dataset.split": "test"}
    work_dir = train_briefly(config_path, small_data_root, "run", 1, **options)
    assert read_curve(work_dir, "test/dice")


def test_load_from_keeps_the_weights_and_their_normalization(small_data_root, pld_work_dir):
    model = ModelFile.load(pld_work_dir)
    model.metadata.model["data_preprocessor"].update(mean=[0.0] * 3, std=[255.0] * 3)
    model.save(Path("model.pth"))
    options = dict(optim_wrapper=dict(optimizer=dict(lr=0.0)), load_from="model.pth")
    fine_tuned = ModelFile.load(train_briefly("demo_pld", small_data_root, "run", 1, **options))
    assert fine_tuned.metadata.model["data_preprocessor"]["std"] == [255.0] * 3
    expected_weight = model.segmentor.decode_head.conv_seg.weight
    assert fine_tuned.segmentor.decode_head.conv_seg.weight.equal(expected_weight)


@pytest.mark.parametrize(
    "source",
    ["# Mine", "launcher = 'none'", "experiment_name = 'a'\nlauncher = 'none'\nwork_dir = '.'"],
)
def test_train_does_not_overwrite_the_source_config(source, small_data_root, capsys):
    config_path = Path(write_derived_config(source))
    original_text = config_path.read_text()
    options = "--data-root", small_data_root, "--work-dir", "."
    assert f"over {config_path}" in run_failing_command(capsys, "train", config_path, *options)
    assert config_path.read_text() == original_text


@pytest.mark.parametrize(
    "options, expected_message",
    [
        (["optim_wrapper.optimizer.lr=0,001"], "with a point"),
        (["train_dataloader.drop_last=True", "train_dataloader.batch_size=32"], "of 17 items"),
        (["model.decode_head.chanels=3"], "chanels"),
        (["model.decode_head.type=PDLHead"], "PDLHead is not"),
        ([f"{SAVE_BEST}=mean_dice"], "needs validation"),
        ([f"{SAVE_BEST}=mDice", "--val-fraction", 0.4], "not mDice"),
    ],
)
def test_train_rejects_invalid_options(small_data_root, options, expected_message, capsys):
    command = "train", "demo_pld", "--data-root", small_data_root, *ONE_EPOCH, *options
    assert expected_message in run_failing_command(capsys, *command)


@pytest.mark.parametrize("head", ["PLDHead", "SegformerHead"])
@pytest.mark.parametrize("loss", ["CrossEntropyLoss", "DiceLoss", "LovaszLoss"])
def test_train_rejects_multi_logit_loss_for_one_logit(head, loss, small_data_root, capsys):
    head_config = dict(type=head, in_index=[0, 1, 2, 3], loss_decode=[dict(type=loss)])
    config_path = write_derived_config(f"model = dict(decode_head={head_config})")
    error = run_failing_command(capsys, "train", config_path, "--data-root", small_data_root)
    assert f"{loss} is incorrect for a head with one logit" in error


def test_save_best_keeps_the_best_epoch_of_each_logged_metric(small_data_root):
    command = "train", "demo_pld", "--data-root", small_data_root, "--work-dir", "run"
    options = (
        "log_level=ERROR",
        "train_cfg.max_epochs=3",
        f"{SAVE_BEST}=[mean_dice,mae,val_loss]",
        "visualizer.vis_backends.0.type=TensorboardVisBackend",
    )
    assert run_command(*command, "--val-fraction", 0.4, "--cfg-options", *options) == 0
    events = EventAccumulator(str(next(Path("run").glob("*/vis_data")))).Reload()
    image, mask = generate_sample(0)
    for metric, select_best in (("mean_dice", max), ("mae", min), ("val_loss", min)):
        best_epoch = select_best(events.Scalars(metric), key=lambda event: event.value).step
        inferencer = PolypInferencer(f"run/best_{metric}_epoch_{best_epoch}.pth")
        assert inferencer(image).mask.shape == mask.shape
