from pathlib import Path

import pytest
from helpers import load_test_config, write_labeled_images
from mmengine import Config

from mmseg_polyp.config import complete_config, list_bundled_configs, load_config
from mmseg_polyp.config.tta import is_tta_based_on_test_pipeline

STOCK_BASES = [
    "mmseg::_base_/models/segformer_mit-b0.py",
    "mmseg::_base_/schedules/schedule_20k.py",
    "mmseg::_base_/default_runtime.py",
    "mmseg_polyp::_base_/datasets/pranet.py",
]


@pytest.fixture(scope="module")
def data_root(tmp_path_factory):
    """Data without a val split, with the directories that some bundled configs name."""
    root = tmp_path_factory.mktemp("data")
    for index, name in enumerate(("Kvasir-SEG", "CVC-ClinicDB")):
        write_labeled_images(root / name / "images", root / name / "masks", [index])
    return root


@pytest.fixture
def stock_config(data_root):
    Path("stock.py").write_text(f"_base_ = {STOCK_BASES}")
    return load_config("stock.py", data_root=data_root)


def complete_child_config(text, data_root):
    Path("child.py").write_text(f"_base_ = 'mmseg_polyp::demo_pld'\n{text}")
    cfg = load_config("child.py", data_root=data_root)
    complete_config(cfg, "train")
    return cfg


@pytest.mark.parametrize("name", list_bundled_configs())
def test_bundled_config_is_complete(name, data_root):
    # Loaded as by mmseg's tools, so that load_config cannot supply anything either.
    cfg = Config.fromfile(list_bundled_configs()[name])
    for key in ("train_dataloader", "val_dataloader", "test_dataloader"):
        if key in cfg:
            cfg[key].dataset.data_root = str(data_root)
    assert complete_config(cfg, "train") == {}
    assert complete_config(cfg, "test", tta=True) == {}
    assert is_tta_based_on_test_pipeline(cfg)
    # mmengine rejects None for a hook that it does not have by default.
    assert all(cfg.default_hooks.values())


def test_complete_config_logs_each_key(stock_config, caplog):
    changes = complete_config(stock_config, "train")
    assert {"default_hooks.dmr", "train_dataloader.sampler.sampler", "val_cfg"} <= set(changes)
    assert caplog.messages == [f"config: set {key} = {value!r}" for key, value in changes.items()]


def test_complete_config_is_idempotent(stock_config):
    assert complete_config(stock_config, "train")
    assert complete_config(stock_config, "train") == {}


@pytest.mark.parametrize("sampler_type", ["DefaultSampler", "InfiniteSampler"])
def test_child_sampler_is_wrapped_in_seeded_sampler(sampler_type, data_root):
    sampler = dict(type=sampler_type, shuffle=False)
    cfg = complete_child_config(f"train_dataloader = dict(sampler={sampler})", data_root)
    assert cfg.train_dataloader.sampler == dict(type="SeededSampler", sampler=sampler)
    assert cfg.train_dataloader.dataset.type == "PolypDataset"


def test_batch_sampler_receives_plain_indices(data_root):
    text = "train_dataloader = dict(batch_sampler=dict(type='CustomBatchSampler'))"
    assert complete_child_config(text, data_root).train_dataloader.sampler.type == "DefaultSampler"


def test_dataset_wrapper_is_wrapped_in_seeded_dataset(data_root):
    cfg = complete_child_config(
        "train_dataloader = dict(dataset=dict(_delete_=True, type='RepeatDataset', times=2,"
        " dataset=_base_.train_dataloader.dataset))",
        data_root,
    )
    assert cfg.train_dataloader.dataset.type == "SeededDataset"
    assert cfg.train_dataloader.dataset.dataset.type == "RepeatDataset"


def test_inherited_fused_is_removed_for_an_optimizer_without_it(data_root):
    cfg = complete_child_config("optim_wrapper = dict(optimizer=dict(type='RMSprop'))", data_root)
    assert "fused" not in cfg.optim_wrapper.optimizer


def test_val_split_adds_a_val_dataloader():
    for index, split in enumerate(("train", "val", "test")):
        write_labeled_images(f"data/{split}/images", f"data/{split}/masks", [index])
    cfg = load_test_config("demo_pld", "data")
    assert set(complete_config(cfg, "train")) == {"val_dataloader", "val_evaluator", "val_cfg"}
    assert cfg.val_dataloader.dataset.split == "val"


def test_inherited_seg_tta_model_is_replaced_for_polyp_metric(stock_config):
    stock_config.tta_model = dict(type="SegTTAModel")
    stock_config.model.decode_head.out_channels = 2
    complete_config(stock_config, "test", tta=True)
    assert stock_config.tta_model.type == "PolypTTAModel"


def test_inherited_seg_tta_model_is_replaced_for_one_logit(stock_config):
    stock_config.model.decode_head.update(type="PLDHead", num_classes=2)
    stock_config.model.decode_head.loss_decode.use_sigmoid = True
    assert complete_config(stock_config, "test", tta=True)["tta_model"]["type"] == "PolypTTAModel"
