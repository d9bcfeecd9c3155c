"""mmengine's ``EMAHook`` with our hooks and checkpoints."""

from pathlib import Path

import pytest
import torch
from helpers import (
    assert_equal_weights,
    interrupt_training,
    load_test_config,
    read_curve,
    write_labeled_images,
    write_small_dataset,
)

from mmseg_polyp import PolypInferencer, apis
from mmseg_polyp.checkpoint.loading import read_checkpoint

EMA_HOOK = dict(type="EMAHook", momentum=0.3, update_buffers=True)
CLASSIFIER_KEY = "decode_head.conv_seg.weight"


def load_ema_config(data_root, work_dir):
    options = dict(train_cfg=dict(max_epochs=3), custom_hooks=[EMA_HOOK])
    return load_test_config("demo_pld", data_root, work_dir, **options)


@pytest.fixture(scope="module")
def data_root(tmp_path_factory):
    root = write_small_dataset(tmp_path_factory.mktemp("data"))
    write_labeled_images(root / "val/images", root / "val/masks", range(30, 34))
    return root


@pytest.fixture(scope="module")
def ema_work_dir(data_root, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        # Train on the CPU, for bit-exact comparisons.
        patch.setattr("mmengine.device.utils.DEVICE", "cpu")
        return apis.train_model(load_ema_config(data_root, tmp_path_factory.mktemp("ema"))).parent


@pytest.mark.usefixtures("cpu_training")
def test_state_dict_holds_the_average_and_ema_state_dict_the_raw_weights(data_root, ema_work_dir):
    cfg = load_test_config("demo_pld", data_root, train_cfg=dict(max_epochs=3))
    raw_weight = read_checkpoint(apis.train_model(cfg))["state_dict"][CLASSIFIER_KEY]
    checkpoint = read_checkpoint(ema_work_dir)
    assert checkpoint["ema_state_dict"][f"module.{CLASSIFIER_KEY}"].equal(raw_weight)
    assert not torch.allclose(checkpoint["state_dict"][CLASSIFIER_KEY], raw_weight)


def test_test_model_reproduces_the_validation_score(data_root, ema_work_dir):
    cfg = load_ema_config(data_root, "run")
    cfg.test_dataloader.dataset.split = "val"
    *_, expected = read_curve(ema_work_dir, "val/mean_dice").values()
    scores = apis.test_model(cfg, ema_work_dir).subsets["val"].scores
    assert scores["mean_dice"] == pytest.approx(expected, abs=1e-4)


def test_inferencer_uses_the_averaged_weights(ema_work_dir):
    head = PolypInferencer(ema_work_dir, device="cpu").network.segmentor.decode_head
    assert head.conv_seg.weight.equal(read_checkpoint(ema_work_dir)["state_dict"][CLASSIFIER_KEY])


@pytest.mark.usefixtures("cpu_training")
def test_resume_restores_the_averaged_and_the_raw_weights(data_root, ema_work_dir):
    cfg = load_ema_config(data_root, "run")
    with interrupt_training(iteration=4), pytest.raises(KeyboardInterrupt):
        apis.train_model(cfg)
    apis.train_model(cfg, resume=True)
    for key in ("state_dict", "ema_state_dict"):
        assert_equal_weights(Path("run"), ema_work_dir, key)
