"""Measure the host's share of training on a CPU, in CPU time: stock mmseg against our configs.

The loader is measured at the config's image size, with a full frame cache. The main process is
measured with a trivial network and tiny images, so that the work of a GPU is negligible.
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

# Must precede the import of torch.
os.environ["CUDA_VISIBLE_DEVICES"] = ""

import torch
from benchmark_utils import describe_machine
from mmengine import Config
from mmengine.model import BaseModule
from mmengine.registry import init_default_scope
from mmengine.runner import Runner
from mmseg.registry import MODELS
from training_throughput import (
    apply_stock_settings,
    load_benchmark_config,
    time_training,
    train_with_stock_runner,
)

CONFIG_NAMES = ("ssformer-s_200e_pranet-352", "cmsa-net_pvtv2-b2_30e_sun-seg-352")
TINY_SIZE = (16, 16)
WARMUP_BATCHES = 6


@MODELS.register_module()
class TrivialBackbone(BaseModule):
    """One convolution."""

    def __init__(self):
        super().__init__()
        self.conv = torch.nn.Conv2d(3, 2, 4, stride=4)

    def forward(self, images: torch.Tensor) -> list[torch.Tensor]:
        return [self.conv(images)]


def measure_loader_rate(cfg: Config, batch_count: int) -> float:
    """Measure the images that one worker loads, augments and collates per CPU second."""
    init_default_scope("mmseg")
    options = dict(cfg.train_dataloader, num_workers=0, persistent_workers=False)
    batches = iter(Runner.build_dataloader(options, seed=0))
    for _ in range(WARMUP_BATCHES):
        image_count = len(next(batches)["inputs"])
    start_time = time.process_time()
    for _ in range(batch_count):
        next(batches)
    return batch_count * image_count / (time.process_time() - start_time)


def measure_step_ms(cfg: Config, step_count: int) -> float:
    """Measure the CPU milliseconds per step of the main process, which one worker feeds."""
    cfg.train_dataloader.num_workers = 1
    cfg.model.backbone = dict(type="TrivialBackbone")
    cfg.model.decode_head.update(type="FCNHead", in_channels=2, channels=2, num_convs=1)
    cfg.model.decode_head.pop("align_logits", None)
    options = dict(step_count=step_count, warmup_steps=WARMUP_BATCHES, clock="process_time")
    return 1000 * time_training(cfg, train_with_stock_runner, **options).step_seconds


def measure_setting(config_name: str, base_dir: Path, is_stock: bool, steps: int) -> tuple:
    """Return the loader's images per second and the main process's milliseconds per step."""
    loader_cfg = load_benchmark_config(config_name, base_dir)
    step_cfg = load_benchmark_config(config_name, base_dir)
    if is_stock:
        apply_stock_settings(loader_cfg)
        apply_stock_settings(step_cfg, TINY_SIZE)
    else:
        load_transform, *_, pack_transform = step_cfg.train_dataloader.dataset.pipeline
        load_transform.size = TINY_SIZE
        step_cfg.train_dataloader.dataset.pipeline = [load_transform, pack_transform]
    return measure_loader_rate(loader_cfg, steps), measure_step_ms(step_cfg, steps)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=20, help="the number of timed batches")
    args = parser.parse_args()
    print(describe_machine())
    # A worker process has one thread.
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as directory:
        # Stock runs first, because our allocator setting cannot be reverted.
        for setting in ("stock", "ours"):
            for config_name in CONFIG_NAMES:
                rate, step_ms = measure_setting(
                    config_name, Path(directory), setting == "stock", args.steps
                )
                print(
                    f"{config_name}, {setting}: {rate:.0f} images/s per worker, "
                    f"{step_ms:.1f} ms per step in the main process",
                    flush=True,
                )


if __name__ == "__main__":
    main()
