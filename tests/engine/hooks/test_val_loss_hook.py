import json
from pathlib import Path
from statistics import fmean

import pytest
import torch
from helpers import (
    assert_equal_weights,
    load_test_config,
    read_curve,
    write_labeled_images,
    write_small_dataset,
)
from mmengine.dataset import pseudo_collate
from mmengine.runner import Runner
from mmseg.models import ResNet
from mmseg.registry import DATASETS

from mmseg_polyp import apis
from mmseg_polyp.models import PolypDiceLoss

FCN_HEAD = dict(
    _delete_=True, type="FCNHead", in_channels=16, in_index=0, channels=8, num_classes=2
)


def build_val_runner(data_root, **options):
    """Build a runner that validates on the test split, at the images' own size of 64 x 48."""
    cfg = load_test_config("demo_pld", data_root, **options)
    cfg.test_dataloader.dataset.pipeline[1].size = (64, 48)
    cfg.update(val_dataloader=cfg.test_dataloader, val_cfg={}, val_evaluator=cfg.test_evaluator)
    return Runner.from_cfg(cfg)


def compute_mean_training_loss(runner):
    """Compute the loss of the validation frames with the model's own ``mode="loss"``."""
    dataset_config = runner.cfg.val_dataloader.dataset
    *transforms, pack = dataset_config.pipeline
    pipeline = [*transforms, dict(type="LoadAnnotations"), pack]
    dataset = DATASETS.build(dict(dataset_config, pipeline=pipeline))
    model, losses = runner.model.eval(), []
    for index in range(len(dataset)):
        batch = model.data_preprocessor(pseudo_collate([dataset[index]]), training=False)
        with torch.no_grad():
            loss, _ = model.parse_losses(model(**batch, mode="loss"))
        losses.append(loss.item())
    return fmean(losses)


def train_with_validation(data_root, work_dir, **options):
    cfg = load_test_config("demo_pld", data_root, work_dir, train_cfg=dict(max_epochs=3), **options)
    apis.train_model(cfg, val_fraction=0.3)
    return Path(work_dir)


@pytest.fixture(scope="module")
def validated_work_dir(tmp_path_factory):
    directory = tmp_path_factory.mktemp("val_loss")
    return train_with_validation(write_small_dataset(directory / "data"), directory / "run")


def test_val_loss_equals_the_loss_of_pld_head(small_data_root, pld_work_dir):
    runner = build_val_runner(small_data_root, load_from=str(apis.get_model_path(pld_work_dir)))
    assert runner.val()["val_loss"] == pytest.approx(compute_mean_training_loss(runner), rel=1e-3)


def test_val_loss_equals_the_loss_of_an_mmseg_head(small_data_root):
    runner = build_val_runner(small_data_root, **{"model.decode_head": FCN_HEAD})
    assert runner.val()["val_loss"] == pytest.approx(compute_mean_training_loss(runner), rel=1e-4)


def test_val_loss_includes_polyp_free_frames(pld_work_dir):
    write_labeled_images("images", "masks", range(3))
    Path("frames.csv").write_text(
        "image,mask,split\nimages/0.png,masks/0.png,test\nimages/1.png,,test\n"
        "images/2.png,masks/2.png,train\n"
    )
    runner = build_val_runner("frames.csv", load_from=str(apis.get_model_path(pld_work_dir)))
    assert runner.val()["val_loss"] == pytest.approx(compute_mean_training_loss(runner), rel=1e-3)


def test_val_loss_needs_no_second_forward_pass(small_data_root, monkeypatch):
    batch_sizes, original_forward = [], ResNet.forward

    def count_images(backbone, images):
        batch_sizes.append(len(images))
        return original_forward(backbone, images)

    monkeypatch.setattr(ResNet, "forward", count_images)
    assert "val_loss" in build_val_runner(small_data_root).val()
    assert sum(batch_sizes) == 4


def test_inapplicable_loss_is_skipped_with_a_warning(small_data_root, monkeypatch):
    monkeypatch.setattr(PolypDiceLoss, "forward", lambda loss, queries: queries)
    runner, warnings = build_val_runner(small_data_root), []
    monkeypatch.setattr(runner.logger, "warning", warnings.append)
    metrics = runner.val()
    assert "dice" in metrics
    assert "val_loss" not in metrics
    assert sum("val_loss is not computed" in warning for warning in warnings) == 1


def test_log_shows_the_loss_of_each_validation_unsmoothed(validated_work_dir):
    [scalars_path] = validated_work_dir.glob("*/vis_data/scalars.json")
    records = map(json.loads, scalars_path.read_text().splitlines())
    logged_losses = [record["val_loss"] for record in records if "val_loss" in record]
    assert len(set(logged_losses)) == 3
    assert logged_losses == pytest.approx(list(read_curve(validated_work_dir, "val_loss").values()))


@pytest.mark.usefixtures("cpu_training")
def test_hook_does_not_change_the_trained_weights(small_data_root):
    train_with_validation(small_data_root, "enabled")
    train_with_validation(small_data_root, "disabled", **{"default_hooks.val_loss": None})
    assert not read_curve("disabled", "val_loss")
    assert_equal_weights("enabled", "disabled")
