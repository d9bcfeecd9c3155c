"""Measure training images per second: stock mmseg against our train, with and without a CUDA graph.

Both train the same network on the same synthetic files, which have the published datasets' sizes.
The rates are those of the steady state: our frame cache is full, and no checkpoint is saved.
"""

import argparse
import gc
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import torch
from benchmark_utils import describe_machine
from mmcv.transforms import LoadImageFromFile
from mmengine import Config
from mmengine.dataset import pseudo_collate
from mmengine.hooks import Hook
from mmengine.registry import FUNCTIONS
from mmengine.runner import Runner
from mmseg.datasets import LoadAnnotations

from mmseg_polyp.apis import load_config, train_model
from mmseg_polyp.config.launch import limit_num_workers
from mmseg_polyp.datasets.synthetic import generate_clips, generate_images
from mmseg_polyp.engine import TrainStepHook

# A batch size for each config that is feasible on a CPU. A GPU uses the config's own.
CPU_BATCH_SIZES = {
    "pld_r18_10e_pranet-352": 8,
    "ssformer-s_200e_pranet-352": 4,
    "cmsa-net_pvtv2-b2_30e_sun-seg-352": 1,
}
# The arguments of TrainStepHook in each of our settings.
TRAIN_STEP_OPTIONS = dict(
    eager=dict(asynchronous=True),
    graph=dict(cuda_graph=True),
    compile=dict(cuda_graph=True, compile=True),
)
HAS_GPU = torch.cuda.is_available()
# On a GPU, the warm-up must also consume the 16 batches that the workers prefetch.
WARMUP_STEPS = 24 if HAS_GPU else 2


class LoadRemappedAnnotations(LoadAnnotations):
    """mmseg's ``LoadAnnotations``, with the ``label_map`` that masks of 0 and 255 require."""

    def transform(self, results: dict) -> dict:
        return super().transform(results | dict(label_map={255: 1}, reduce_zero_label=False))


@FUNCTIONS.register_module(force=True)
def collate_stock_clips(clips: list[list[dict]]) -> dict:
    """Collate the frames of ``clips`` with mmengine's default function."""
    return pseudo_collate([frame for clip in clips for frame in clip])


class StepTimerHook(Hook):
    """Times ``step_count`` steps, then raises ``StopIteration`` with itself as the value."""

    def __init__(self, step_count: int, warmup_steps: int, clock: str = "perf_counter"):
        self.step_count = step_count
        self.warmup_steps = warmup_steps
        self.clock: Callable[[], float] = getattr(time, clock)

    def after_train_iter(self, runner, batch_idx, data_batch=None, outputs=None) -> None:
        if runner.iter + 1 == self.warmup_steps:
            self.start_time = self._read_clock()
        if runner.iter + 1 == self.warmup_steps + self.step_count:
            self.step_seconds = (self._read_clock() - self.start_time) / self.step_count
            self.image_count = len(data_batch["inputs"])
            self.loss = outputs["loss"].item()
            self.graph_count = _count_graphs(runner)
            raise StopIteration(self)

    def _read_clock(self) -> float:
        if HAS_GPU:
            torch.cuda.synchronize()
        return self.clock()


def _count_graphs(runner: Runner) -> int:
    steps = [hook.train_step for hook in runner.hooks if isinstance(hook, TrainStepHook)]
    return sum(len(step.graph_cache.passes) for step in steps if step and step.graph_cache)


def generate_data(config_name: str, base_dir: Path) -> Path:
    """Return the synthetic dataset for ``config_name`` in ``base_dir``, which is written once."""
    data_root = base_dir / ("clips" if "sun-seg" in config_name else "images")
    if not data_root.exists():
        partial_root = Path(tempfile.mkdtemp(dir=base_dir))
        if "sun-seg" in config_name:
            generate_clips(partial_root, 2, 12, (1158, 1008))
        else:
            generate_images(partial_root, 32, (620, 530))
        partial_root.rename(data_root)
    return data_root


def load_benchmark_config(config_name: str, base_dir: Path) -> Config:
    """Load a config that trains from random weights, without epochs or checkpoints."""
    cfg = load_config(config_name, data_root=generate_data(config_name, base_dir))
    cfg.update(work_dir=tempfile.mkdtemp(dir=base_dir), log_level="WARNING", param_scheduler=None)
    cfg.model.backbone.init_cfg = None
    # mmengine shares visualizers by name between the runs of a process.
    cfg.visualizer.name = cfg.work_dir
    cfg.train_cfg = dict(type="IterBasedTrainLoop", max_iters=100_000)
    cfg.train_dataloader.sampler = dict(type="SeededSampler", sampler=dict(type="InfiniteSampler"))
    cfg.default_hooks.checkpoint = None
    cfg.log_processor.by_epoch = False
    return cfg


def apply_stock_settings(cfg: Config, size: tuple[int, int] = (352, 352)) -> None:
    """Replace the optimizations that our configs declare with mmseg's defaults.

    The workers, ``cudnn_benchmark`` and TF32 stay as they are, since mmseg's configs use them too.
    """
    dataloader = cfg.train_dataloader
    dataloader.dataset.pipeline = [
        # These are classes, because our datasets replace the loaders that are given by name.
        dict(type=LoadImageFromFile),
        dict(type=LoadRemappedAnnotations),
        dict(type="Resize", scale=size, keep_ratio=False),
        dict(type="RandomFlip", prob=0.5),
        dict(type="RandomRotate", prob=0.5, degree=25),
        dict(type="PackSegInputs"),
    ]
    dataloader.sampler = dict(type="InfiniteSampler")
    has_clips = dataloader.collate_fn.type == "flatten_clips"
    dataloader.collate_fn = dict(type="collate_stock_clips" if has_clips else "pseudo_collate")
    cfg.optim_wrapper.optimizer.pop("fused", None)
    cfg.default_hooks = dict(logger=cfg.default_hooks.logger, checkpoint=None)


def time_training(cfg: Config, train: Callable[[Config], object], **options) -> StepTimerHook:
    """Call ``train(cfg)`` until a ``StepTimerHook(**options)`` stops it, and return that hook."""
    cfg.custom_hooks = [dict(type=StepTimerHook, **options)]
    try:
        train(cfg)
    except StopIteration as stop:
        return stop.value
    raise ValueError(f"{cfg.filename} finished before the last timed step")


def train_with_stock_runner(cfg: Config) -> None:
    Runner.from_cfg(cfg).train()


def time_setting(config_name: str, setting: str, args: argparse.Namespace) -> StepTimerHook:
    """Time the steps of ``setting``, which is "stock" or a key of ``TRAIN_STEP_OPTIONS``."""
    cfg = load_benchmark_config(config_name, args.base_dir)
    if not HAS_GPU:
        cfg.train_dataloader.batch_size = args.cpu_batch_size or CPU_BATCH_SIZES[config_name]
    options = dict(step_count=args.steps, warmup_steps=WARMUP_STEPS)
    if setting != "stock":
        cfg.default_hooks.train_step.update(TRAIN_STEP_OPTIONS[setting])
        return time_training(cfg, lambda cfg: train_model(cfg, amp=args.amp), **options)
    apply_stock_settings(cfg)
    if HAS_GPU:
        limit_num_workers(cfg)
    else:
        # On a CPU our configs use few or no workers, and mmseg's use two.
        cfg.train_dataloader.num_workers = 2
    # This is mmseg's --amp, which needs a GPU.
    if args.amp and HAS_GPU:
        cfg.optim_wrapper.update(type="AmpOptimWrapper", loss_scale="dynamic")
    return time_training(cfg, train_with_stock_runner, **options)


def print_config_rows(config_name: str, args: argparse.Namespace) -> None:
    """Print one row per setting. Stock runs first, as our allocator setting cannot be reverted."""
    stock_seconds = None
    for setting in ("stock", *args.settings):
        timer = time_setting(config_name, setting, args)
        stock_seconds = stock_seconds or timer.step_seconds
        print(
            f"{config_name}{' --amp' if args.amp else ''}, {setting}: "
            f"{timer.image_count / timer.step_seconds:.1f} images/s "
            f"({stock_seconds / timer.step_seconds:.2f}x), {1000 * timer.step_seconds:.1f} ms per "
            f"{timer.image_count} images, {timer.graph_count} graphs, loss {timer.loss:.3f}",
            flush=True,
        )
        # The runner has reference cycles, which hold its workers and its GPU memory.
        gc.collect()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--configs", nargs="+", default=[*CPU_BATCH_SIZES], choices=CPU_BATCH_SIZES)
    parser.add_argument(
        "--settings",
        nargs="+",
        default=["graph", "eager"] if HAS_GPU else ["eager"],
        choices=TRAIN_STEP_OPTIONS,
        help="our settings to compare with stock mmseg",
    )
    parser.add_argument("--amp", action="store_true", help="on a CPU, stock stays in float32")
    parser.add_argument("--steps", type=int, default=48 if HAS_GPU else 5, help="timed steps")
    parser.add_argument("--cpu-batch-size", type=int, help="overrides the batch sizes on a CPU")
    parser.add_argument("--base-dir", type=Path, help="a directory in which to keep the data")
    args = parser.parse_args()
    print(describe_machine(), flush=True)
    with tempfile.TemporaryDirectory() as directory:
        args.base_dir = args.base_dir or Path(directory)
        *earlier_names, last_name = args.configs
        for config_name in earlier_names:
            with ProcessPoolExecutor(1, get_context("spawn")) as executor:
                executor.submit(print_config_rows, config_name, args).result()
        print_config_rows(last_name, args)


if __name__ == "__main__":
    main()
