"""Test-time augmentation and mmseg's evaluation, set up as mmseg's ``tools/test.py`` does."""

from pathlib import Path

import pytest
import torch
from helpers import build_random_model, load_test_config
from mmengine.runner import Runner
from mmengine.structures import PixelData
from mmseg.models import SegTTAModel
from mmseg.registry import MODELS
from mmseg.structures import SegDataSample

from mmseg_polyp.checkpoint import ModelFile, get_model_path
from mmseg_polyp.errors import ConfigError
from mmseg_polyp.models import PolypTTAModel
from mmseg_polyp.models.segmentors import validate_tta_model


@pytest.fixture
def trained_cfg(image_data_root, pld_work_dir):
    cfg = load_test_config("demo_pld", image_data_root)
    cfg.load_from = str(get_model_path(pld_work_dir))
    return cfg


def enable_stock_tta(cfg, tta_model_type):
    """Apply a ``tta_pipeline`` in the style of mmseg's configs, with masks loaded after flips."""
    loader_cfg, resize_cfg = cfg.test_pipeline[:2]
    flips = [dict(type="RandomFlip", prob=prob, direction="horizontal") for prob in (0.0, 1.0)]
    transforms = [[resize_cfg], flips, [dict(type="LoadAnnotations")], [dict(type="PackSegInputs")]]
    cfg.test_dataloader.dataset.pipeline = [
        loader_cfg,
        dict(type="TestTimeAug", transforms=transforms),
    ]
    cfg.model = dict(type=tta_model_type, module=cfg.model)


def test_stock_tta_pipeline_works_with_iou_metric_and_visualization(trained_cfg):
    enable_stock_tta(trained_cfg, "PolypTTAModel")
    trained_cfg.test_evaluator = [
        dict(type="PolypMetric"),
        dict(type="IoUMetric", iou_metrics=["mDice"]),
    ]
    trained_cfg.default_hooks.visualization = dict(type="SegVisualizationHook", draw=True)
    trained_cfg.visualizer.update(name="tta_visualizer", save_dir="show")
    metrics = Runner.from_cfg(trained_cfg).test()
    # A mask that is all foreground has a Dice below 0.3 on this data.
    assert metrics["dice"] > 0.6
    assert metrics["mDice"] > 75
    assert len(list(Path("show").rglob("*.png"))) == 12


def test_runner_rejects_seg_tta_model_with_one_logit_before_the_first_image(
    trained_cfg, monkeypatch
):
    enable_stock_tta(trained_cfg, "SegTTAModel")
    monkeypatch.setattr(SegTTAModel, "test_step", lambda *_: pytest.fail("ran a test iteration"))
    with pytest.raises(ConfigError, match=r"Set tta_model\.type='PolypTTAModel'"):
        Runner.from_cfg(trained_cfg).test()


def test_runner_rejects_seg_tta_model_with_two_logits_and_polyp_metric(image_data_root):
    cfg = load_test_config("demo_pld", image_data_root)
    cfg.model.decode_head.out_channels = 2
    enable_stock_tta(cfg, "SegTTAModel")
    with pytest.raises(ConfigError, match="would score only the last view"):
        Runner.from_cfg(cfg).test()


def test_validation_accepts_seg_tta_model_with_two_logits():
    cfg = load_test_config("demo_pld", model=dict(decode_head=dict(out_channels=2)))
    validate_tta_model(SegTTAModel(MODELS.build(cfg.model)))


def test_validation_accepts_other_models():
    validate_tta_model(torch.nn.Identity())
    validate_tta_model(PolypTTAModel(load_test_config("demo_pld").model))


def test_video_head_is_rejected():
    with pytest.raises(ConfigError, match=r"only image models.*CMAHead"):
        PolypTTAModel(build_random_model("demo_cma").segmentor)


@pytest.mark.parametrize(("peaks", "is_kept"), [((0.99, 0.95), True), ((0.99, 0.6), False)])
def test_still_rule_applies_to_mean_of_views(peaks, is_kept):
    cfg = load_test_config("demo_pld", **{"model.test_cfg.stills": dict(confidence=0.9)})
    tta_model = PolypTTAModel(ModelFile.from_config(cfg).segmentor)
    views = [SegDataSample() for _ in peaks]
    for view, peak in zip(views, peaks, strict=True):
        view.seg_logits = PixelData(data=torch.full((1, 4, 4), peak))
        view.pred_sem_seg = PixelData(data=torch.ones(1, 4, 4))
    [merged] = tta_model.merge_preds([views])
    assert merged.pred_sem_seg.data.any() == is_kept
