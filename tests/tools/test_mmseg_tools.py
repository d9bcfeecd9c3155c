"""The bundled configs under the scripts of this repository and under mmseg's own."""

import json
import runpy
import sys
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

import mmseg
import pytest
import torch
from helpers import REPOSITORY, load_test_config, run_command

from mmseg_polyp import apis
from mmseg_polyp.checkpoint import read_checkpoint
from mmseg_polyp.config import find_config
from mmseg_polyp.evaluation.results import flatten_scores

MMSEG_TOOLS = Path(mmseg.__file__).parent / ".mim" / "tools"


def run_script(path, *arguments, work_dir, cfg_options):
    """Run a script in this process. mmengine shares loggers and visualizers by name."""
    cfg_options = [*cfg_options, "log_level=ERROR"]
    cfg_options += [f"experiment_name=run{uuid4().hex}", f"visualizer.name=run{uuid4().hex}"]
    argv = [path, *arguments, "--work-dir", work_dir, "--cfg-options", *cfg_options]
    with pytest.MonkeyPatch.context() as patch, suppress(SystemExit):
        patch.setattr(sys, "argv", list(map(str, argv)))
        patch.setenv("LOCAL_RANK", "0")
        runpy.run_path(str(path), run_name="__main__")


def run_mmseg_test(config_path, work_dir, data_root, *arguments, cfg_options=()):
    """Run mmseg's test.py on the checkpoint in ``work_dir``, and return the metrics."""
    cfg_options = [f"test_dataloader.dataset.data_root={data_root}", *cfg_options]
    arguments = (config_path, apis.get_model_path(work_dir), *arguments)
    run_script(MMSEG_TOOLS / "test.py", *arguments, work_dir="stock", cfg_options=cfg_options)
    [metrics_path] = Path("stock").glob("*/*.json")
    return json.loads(metrics_path.read_text())


@pytest.fixture
def copied_config():
    assert run_command("configs", "demo_pld", "--copy", "copy.py") == 0
    return "copy.py"


@pytest.mark.skipif(torch.cuda.is_available(), reason="CUDA kernels are not deterministic")
@pytest.mark.parametrize(
    ("name", "data_fixture", "option"),
    [
        # The last batch of each epoch has one item, which the sampler pads.
        ("demo_pld", "image_data_root", "train_dataloader.batch_size=47"),
        ("demo_cma", "clip_data_root", "train_dataloader.dataset.stride=12"),
    ],
)
def test_both_train_scripts_produce_equal_weights(name, data_fixture, option, request):
    data_option = f"train_dataloader.dataset.data_root={request.getfixturevalue(data_fixture)}"
    cfg_options = [data_option, option, "train_cfg.max_epochs=2"]
    for work_dir, tools in (("plugin", REPOSITORY / "tools"), ("stock", MMSEG_TOOLS)):
        run_script(
            tools / "train.py", find_config(name), work_dir=work_dir, cfg_options=cfg_options
        )
    actual = read_checkpoint("stock/epoch_2.pth")["state_dict"]
    expected = read_checkpoint("plugin/epoch_2.pth")["state_dict"]
    torch.testing.assert_close(actual, expected, rtol=0, atol=0)


@pytest.mark.parametrize("use_copy", [False, True], ids=["bundled", "copy"])
def test_both_test_scripts_agree_with_tta(use_copy, copied_config, pld_work_dir, image_data_root):
    config_path = copied_config if use_copy else find_config("demo_pld")
    actual = run_mmseg_test(config_path, pld_work_dir, image_data_root, "--tta")
    output = apis.test_model(load_test_config("demo_pld", image_data_root), pld_work_dir, tta=True)
    expected = flatten_scores(output.subsets)["Generated-A/dice"]
    assert expected > 0.5
    assert actual["Generated-A/dice"] == pytest.approx(expected, abs=1e-3)


def test_copied_config_supports_show_dir(copied_config, pld_work_dir, image_data_root):
    run_mmseg_test(
        copied_config,
        pld_work_dir,
        image_data_root,
        "--show-dir",
        "shown",
        cfg_options=["default_hooks.visualization.interval=2"],
    )
    assert list(Path("shown").rglob("*.png"))


def test_copied_config_supports_iou_metric(copied_config, pld_work_dir, image_data_root):
    cfg_options = ["test_evaluator.type=IoUMetric"]
    actual = run_mmseg_test(copied_config, pld_work_dir, image_data_root, cfg_options=cfg_options)
    cfg = load_test_config("demo_pld", image_data_root, **{"test_evaluator.type": "IoUMetric"})
    expected = apis.test_model(cfg, pld_work_dir).other_metrics
    assert actual["mIoU"] == pytest.approx(expected["mIoU"], abs=0.02)
