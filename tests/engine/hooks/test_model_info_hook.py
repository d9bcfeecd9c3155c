"""Checkpoints of runs that ``train_model`` did not start."""

import subprocess
import sys
from pathlib import Path

import mmseg
import pytest
from helpers import assert_equal_weights, interrupt_training, load_test_config, train_briefly
from mmengine.runner import Runner

from mmseg_polyp import apis
from mmseg_polyp.checkpoint.loading import read_checkpoint
from mmseg_polyp.checkpoint.model_file import ModelFile
from mmseg_polyp.checkpoint.provenance import Provenance
from mmseg_polyp.config import find_config


def load_short_config(data_root, work_dir, **options):
    return load_test_config(
        "demo_pld", data_root, work_dir, train_cfg=dict(max_epochs=2), **options
    )


def read_provenance(path):
    return Provenance.from_checkpoint(read_checkpoint(path))


def test_mmseg_train_script_writes_a_self_describing_checkpoint(clip_data_root):
    script_path = Path(mmseg.__file__).parent / ".mim/tools/train.py"
    command = [sys.executable, script_path, find_config("demo_cma"), "--work-dir", "run"]
    command += ["--cfg-options", "train_cfg.max_epochs=1", "log_level=ERROR"]
    subprocess.run([*command, f"train_dataloader.dataset.data_root={clip_data_root}"], check=True)
    metadata = ModelFile.load(Path("run")).metadata
    assert metadata.pipeline == [dict(type="SmoothResize", size=(96, 96))]
    assert metadata.provenance.config_name == "demo_cma"
    assert len(metadata.provenance.training_image_hashes) == 144


def test_stock_runner_records_the_same_provenance(small_data_root):
    Runner.from_cfg(load_short_config(small_data_root, "stock")).train()
    train_briefly("demo_pld", small_data_root, "ours", epochs=2)
    assert read_provenance("stock") == read_provenance("ours")


@pytest.mark.usefixtures("cpu_training")
def test_train_model_resumes_a_stock_run(small_data_root):
    cfg = load_short_config(small_data_root, "resumed")
    with interrupt_training(iteration=4), pytest.raises(KeyboardInterrupt):
        Runner.from_cfg(load_short_config(small_data_root, "resumed")).train()
    apis.train_model(cfg, resume=True)
    assert_equal_weights("resumed", train_briefly("demo_pld", small_data_root, "full", epochs=2))


def test_stock_runner_inherits_the_training_images_of_load_from(small_data_root, pld_work_dir):
    load_from = str(apis.get_model_path(pld_work_dir))
    Runner.from_cfg(load_short_config(small_data_root, "run", load_from=load_from)).train()
    inherited_hashes = read_provenance(pld_work_dir).get_known_hashes()
    hashes = read_provenance("run").get_known_hashes()
    assert inherited_hashes < hashes
    assert len(hashes - inherited_hashes) == 17
