"""Our configs and checkpoints in mmseg's inference APIs, and mmengine's config formats."""

from pathlib import Path

import pytest
import torch
from helpers import load_test_config, run_command, run_failing_command
from mmengine import Config
from mmseg.apis import MMSegInferencer, inference_model, init_model
from mmseg.registry import MODELS

from mmseg_polyp import PolypInferencer
from mmseg_polyp.checkpoint.paths import find_latest_checkpoint
from mmseg_polyp.config import find_config
from mmseg_polyp.fileio.images import read_image, write_image


@pytest.fixture
def expected_mask(image_data_root, pld_work_dir):
    """The inferencer's mask for ``image.png``, which this fixture writes."""
    write_image(Path("image.png"), read_image(image_data_root / "TrainDataset/images/0.jpg"))
    mask = PolypInferencer(pld_work_dir, device="cpu")("image.png").mask
    assert mask.any()
    return mask


def test_inference_model_matches_our_inferencer(pld_work_dir, expected_mask):
    checkpoint_path = str(find_latest_checkpoint(pld_work_dir))
    model = init_model(str(find_config("demo_pld")), checkpoint_path, "cpu")
    mask = inference_model(model, "image.png").pred_sem_seg.data[0].numpy()
    assert (mask != expected_mask).sum() <= 1


def test_mmseg_inferencer_matches_our_inferencer(pld_work_dir, expected_mask):
    checkpoint_path = str(find_latest_checkpoint(pld_work_dir))
    inferencer = MMSegInferencer(str(find_config("demo_pld")), checkpoint_path, device="cpu")
    assert (inferencer("image.png")["predictions"] != expected_mask).sum() <= 1


def test_python_style_config_resolves_classes_to_names():
    Path("config.py").write_text(
        "from mmcv.transforms import LoadImageFromFile\nfrom torch.nn import BatchNorm2d\n"
        "from mmseg_polyp.evaluation.metrics.polyp_metric import PolypMetric\n"
        "model = dict(norm_cfg=dict(type=BatchNorm2d))\n"
        "components = [dict(type=LoadImageFromFile), dict(type=PolypMetric)]"
    )
    cfg = load_test_config("config.py")
    assert [component.type for component in cfg.components] == ["LoadImageFromFile", "PolypMetric"]
    assert MODELS.get(cfg.model.norm_cfg.type) is torch.nn.BatchNorm2d


def test_copied_config_loads_without_bases():
    assert run_command("configs", "demo_cma", "--copy", "copy.py") == 0
    text = Path("copy.py").read_text()
    assert "_base_" not in text
    assert "/mmseg" not in text
    assert Config.fromfile("copy.py").model == load_test_config("demo_cma").model


def test_copied_config_has_no_helper_variables():
    assert run_command("configs", "finetune-realtime", "--copy", "copy.py") == 0
    Path("copy.py").write_text(Path("copy.py").read_text().replace("256", "352"))
    cfg = Config.fromfile("copy.py")
    assert {"size", "augmentation", "train_pipeline"}.isdisjoint(cfg)
    assert cfg.test_pipeline[2].size == (352, 352)


def test_yaml_config_parses_scientific_notation():
    Path("config.yaml").write_text(
        "_base_: mmseg_polyp::demo_pld\noptim_wrapper:\n  optimizer:\n    lr: 1e-3\n"
    )
    assert load_test_config("config.yaml").optim_wrapper.optimizer.lr == 0.001


def test_indirect_mmseg_base_is_resolved():
    Path("nested").mkdir()
    Path("nested/parent.py").write_text(
        "_base_ = 'mmseg::segformer/segformer_mit-b0_8xb2-160k_ade20k-512x512.py'"
    )
    Path("child.py").write_text(
        "_base_ = [\n  './nested/parent.py',\n]\nbase_dir = '{{ fileDirname }}'"
    )
    cfg = load_test_config("child.py")
    assert cfg.model.decode_head.type == "SegformerHead"
    assert Path(cfg.base_dir).samefile(".")


def test_conflicting_bases_suggest_the_mmseg_runtime(capsys):
    bases = ["mmseg_polyp::_base_/default_runtime.py", "mmseg::_base_/schedules/schedule_20k.py"]
    Path("config.py").write_text(f"_base_ = {bases}")
    error = run_failing_command(capsys, "train", "config.py")
    assert "use mmseg::_base_/default_runtime.py" in error
