"""Training and testing in two CPU processes."""

import subprocess
import sys
from pathlib import Path

import pytest
from helpers import REPOSITORY, compute_test_scores, is_close, load_test_config

from mmseg_polyp import apis
from mmseg_polyp.checkpoint.loading import read_checkpoint
from mmseg_polyp.evaluation.results import flatten_scores, read_results


def run_on_two_ranks(script_name, *args):
    command = ["env", "CUDA_VISIBLE_DEVICES=", sys.executable, "-m", "torch.distributed.run"]
    command += ["--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=2"]
    command += [REPOSITORY / "tools" / script_name, *args, "--launcher", "pytorch"]
    subprocess.run(command, check=True)


def train_on_two_ranks(config_name, data_root, directory):
    """Write ``config.py`` to ``directory``, and train it in ``directory / "run"``."""
    # Without randomness and batch statistics, two half batches are equivalent to one batch.
    options = dict(train_cfg=dict(max_epochs=1), param_scheduler=None)
    cfg = load_test_config(config_name, data_root, **options)
    load, *_, pack = cfg.train_dataloader.dataset.pipeline
    cfg.train_dataloader.update(batch_size=6, dataset=dict(pipeline=[load, pack]))
    cfg.model.backbone.update(norm_cfg=dict(type="SyncBN"), norm_eval=True)
    cfg.model.decode_head.update(norm_cfg=dict(type="GN", num_groups=1), dropout_ratio=0)
    cfg.optim_wrapper.optimizer = dict(type="SGD", lr=0.01)
    cfg.dump(directory / "config.py")
    run_on_two_ranks("train.py", directory / "config.py", "--work-dir", directory / "run")
    return directory


def read_classifier_weight(path):
    return read_checkpoint(path)["state_dict"]["decode_head.conv_seg.weight"]


@pytest.fixture(scope="module")
def distributed_pld_directory(image_data_root, tmp_path_factory):
    return train_on_two_ranks("demo_pld", image_data_root, tmp_path_factory.mktemp("ranks"))


@pytest.fixture(scope="module")
def distributed_cma_directory(clip_data_root, tmp_path_factory):
    return train_on_two_ranks("demo_cma", clip_data_root, tmp_path_factory.mktemp("ranks"))


# A GPU would draw other initial weights from the same seed.
@pytest.mark.usefixtures("cpu_training")
def test_two_rank_training_matches_single_rank(distributed_pld_directory):
    weights = {}
    for name, learning_rate in dict(initial=0.0, one_rank=0.01).items():
        options = {"train_dataloader.batch_size": 12, "optim_wrapper.optimizer.lr": learning_rate}
        cfg = load_test_config(distributed_pld_directory / "config.py", work_dir=name, **options)
        weights[name] = read_classifier_weight(apis.train_model(cfg))
    actual = read_classifier_weight(distributed_pld_directory / "run")
    max_update = (weights["one_rank"] - weights["initial"]).abs().max()
    assert (weights["one_rank"] - actual).abs().max() < 0.01 * max_update


@pytest.mark.parametrize(
    "model_name, subdirectory",
    [
        ("pld", "TestDataset"),
        ("cma", "Test*"),
        # One of the ranks gets no clip.
        ("cma", "TestHardDataset/Seen"),
    ],
)
def test_two_rank_scores_match_single_rank(model_name, subdirectory, request):
    directory = request.getfixturevalue(f"distributed_{model_name}_directory")
    config_path, work_dir = directory / "config.py", directory / "run"
    option_key = "test_dataloader.dataset.folder"
    options = "--work-dir", "ranks", "--out", "out", "--cfg-options", f"{option_key}={subdirectory}"
    run_on_two_ranks("test.py", config_path, work_dir, *options)
    expected = compute_test_scores(config_path, None, work_dir, **{option_key: subdirectory})
    assert is_close(flatten_scores(read_results(Path("out"))), expected)
