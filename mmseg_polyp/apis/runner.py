"""Build mmengine's stock ``Runner`` for training or testing, and lock its directories."""

import copy
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from uuid import uuid4

from mmengine import Config
from mmengine.runner import Runner
from mmseg.registry import RUNNERS

from mmseg_polyp.config.launch import (
    configure_distributed,
    is_rank_zero,
    limit_num_workers,
    pin_training_batches,
)
from mmseg_polyp.config.loading import load_config
from mmseg_polyp.fileio.outputs import lock_directory

STOCK_HOOK_NAMES = (
    "runtime_info",
    "timer",
    "sampler_seed",
    "logger",
    "param_scheduler",
    "checkpoint",
)


def copy_or_load_config(cfg: Config | str | Path) -> Config:
    """Return a config that the caller may modify, and that has a ``work_dir``."""
    if not isinstance(cfg, Config):
        return load_config(cfg)
    cfg = copy.deepcopy(cfg)
    cfg.work_dir = str(cfg.get("work_dir") or Path("work_dirs", get_config_name(cfg)))
    return cfg


def get_config_name(cfg: Config) -> str:
    """Return the stem of the config's file name, or ``""`` if it has no file."""
    return Path(cfg.filename).stem if cfg.filename else ""


@contextmanager
def lock_run_directories(cfg: Config, *directories: Path | None) -> Iterator[None]:
    """Lock each of ``directories`` on rank 0 for the duration of the context."""
    unique_directories = {directory.resolve(): directory for directory in directories if directory}
    with ExitStack() as stack:
        if is_rank_zero(cfg):
            for directory in unique_directories.values():
                stack.enter_context(lock_directory(directory))
        yield


def build_runner(cfg: Config) -> Runner:
    """Adapt a completed ``cfg`` to this process, in place, and build its runner."""
    cfg.setdefault("launcher", "none")
    # Loggers and visualizers are shared by name, so a second run could write to the first's files.
    experiment_name = cfg.get("experiment_name") or Path(cfg.work_dir).name
    cfg.experiment_name = f"{experiment_name}_{uuid4().hex[:6]}"
    if cfg.get("visualizer"):
        cfg.visualizer.name = uuid4().hex
    # mmengine accepts None only for the hooks that it has by default.
    cfg.default_hooks = {
        name: hook for name, hook in cfg.default_hooks.items() if hook or name in STOCK_HOOK_NAMES
    }
    limit_num_workers(cfg)
    pin_training_batches(cfg)
    configure_distributed(cfg)
    return RUNNERS.build(cfg) if "runner_type" in cfg else Runner.from_cfg(cfg)
