import sys
from pathlib import Path

import pytest
from mmseg.apis import inference_model, init_model
from mmseg.registry import HOOKS

from mmseg_polyp import PolypInferencer
from mmseg_polyp.apis import get_model_path, load_config
from mmseg_polyp.errors import ConfigError

HOOK_MODULE = """
from mmengine.hooks import Hook
from mmseg.registry import HOOKS

@HOOKS.register_module()
class {name}(Hook):
    pass
"""


@pytest.fixture(autouse=True)
def restore_sys_path(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))


def write_child_config(text, path="child.py"):
    Path(path).write_text(f"_base_ = 'mmseg_polyp::demo_pld'\n{text}\n")
    return path


def test_load_config_applies_options_and_data_root():
    cfg = load_config("demo_pld", {"train_cfg": {"max_epochs": 3}}, data_root="somewhere")
    assert cfg.train_cfg.max_epochs == 3
    assert cfg.overridden == ["train_cfg.max_epochs"]
    assert cfg.train_dataloader.dataset.data_root == "somewhere"
    assert cfg.test_dataloader.dataset.data_root == "somewhere"


def test_load_config_imports_modules_next_to_the_config():
    Path("project").mkdir()
    Path("project/adjacent_hooks.py").write_text(HOOK_MODULE.format(name="AdjacentHook"))
    text = "custom_imports = dict(imports=['adjacent_hooks'])"
    load_config(write_child_config(text, "project/child.py"))
    assert HOOKS.module_dict.pop("AdjacentHook")


def test_load_config_explains_duplicate_registration():
    Path("duplicate_hooks.py").write_text(HOOK_MODULE.format(name="DMRHook"))
    path = write_child_config("custom_imports = dict(imports=['duplicate_hooks'])")
    with pytest.raises(ConfigError, match=r"DMRHook is already registered.*force=True"):
        load_config(path)


def test_load_config_reports_syntax_errors():
    with pytest.raises(ConfigError, match=r"cannot read child\.py: SyntaxError"):
        load_config(write_child_config("model = dict("))


def test_inherited_tta_pipeline_follows_the_child_test_pipeline():
    text = "_base_.test_dataloader.dataset.pipeline[1].size = (64, 32)"
    assert load_config(write_child_config(text)).tta_pipeline[1].size == (64, 32)


def test_inherited_tta_pipeline_follows_an_overridden_test_pipeline():
    cfg = load_config("demo_pld", {"test_dataloader.dataset.pipeline.1.size": (64, 32)})
    assert cfg.tta_pipeline[1].size == (64, 32)


def test_custom_tta_pipeline_is_preserved():
    cfg = load_config(write_child_config("_base_.tta_pipeline[1].size = (128, 128)"))
    assert cfg.tta_pipeline[1].size == (128, 128)


def test_config_and_model_path_work_with_mmseg_init_model(pld_work_dir, image_data_root):
    image_path = str(next(image_data_root.glob("TestDataset/*/images/*")))
    checkpoint = str(get_model_path(str(pld_work_dir)))
    model = init_model(load_config("demo_pld"), checkpoint, device="cpu")
    actual = inference_model(model, image_path).pred_sem_seg.data[0].numpy() > 0
    expected = PolypInferencer(checkpoint, precision="float32")(image_path).mask
    assert expected.any()
    assert (actual != expected).mean() < 0.01
