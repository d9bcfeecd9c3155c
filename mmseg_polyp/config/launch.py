"""Adapt a config to the machine and to the processes that run it."""

import logging
import os

import torch
import torch.distributed
from mmengine import Config
from mmengine.device import get_device

from mmseg_polyp.utils.concurrency import get_cpu_count

from .accessors import STAGES, get_hook_configs

logger = logging.getLogger("mmseg_polyp")

RANK_VARIABLES = dict(pytorch="RANK", slurm="SLURM_PROCID", mpi="OMPI_COMM_WORLD_RANK")
WORLD_SIZE_VARIABLES = dict(pytorch="WORLD_SIZE", slurm="SLURM_NTASKS", mpi="OMPI_COMM_WORLD_SIZE")


def is_rank_zero(cfg: Config) -> bool:
    """Return whether this process writes the results. mmengine knows only once it has a runner."""
    variable = RANK_VARIABLES.get(cfg.get("launcher", "none"))
    return variable is None or int(os.environ.get(variable, 0)) == 0


def get_world_size(cfg: Config) -> int:
    """Return the number of processes that ``cfg.launcher`` started."""
    variable = WORLD_SIZE_VARIABLES.get(cfg.get("launcher", "none"))
    return 1 if variable is None else int(os.environ.get(variable, 1))


def warn_on_rank_zero(cfg: Config, message: str) -> None:
    """Log ``message`` from one process, regardless of ``cfg.log_level``."""
    if is_rank_zero(cfg):
        logger.warning(message)


def set_launcher(cfg: Config, launcher: str | None = None, local_rank: str = "0") -> None:
    """Set ``cfg.launcher``, which defaults to ``"pytorch"`` under torchrun and else ``"none"``."""
    # Without a launcher, each of torchrun's processes would train alone, in the same work_dir.
    cfg.launcher = launcher or ("pytorch" if "TORCHELASTIC_RUN_ID" in os.environ else "none")
    if cfg.launcher != "none":
        os.environ.setdefault("LOCAL_RANK", local_rank)


def limit_num_workers(cfg: Config) -> None:
    """Limit ``num_workers`` to the idle cores. A model that runs on the CPU leaves few."""
    core_count = get_cpu_count() // int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    max_workers = max(core_count - 1, 0) if torch.cuda.is_available() else core_count // 4
    for stage in STAGES:
        dataloader = cfg.get(f"{stage}_dataloader")
        if not dataloader:
            continue
        dataloader.num_workers = min(dataloader.get("num_workers", 0), max_workers)
        if dataloader.num_workers == 0:
            dataloader.persistent_workers = False
            dataloader.pop("prefetch_factor", None)


def pin_training_batches(cfg: Config) -> None:
    """For an asynchronous ``TrainStepHook`` on a GPU, pin batches in the loader's thread."""
    is_asynchronous = any(
        hook.get(option)
        for hook in get_hook_configs(cfg)
        if hook.get("type") == "TrainStepHook"
        for option in ("asynchronous", "cuda_graph", "compile")
    )
    if is_asynchronous and get_device() == "cuda" and cfg.get("train_dataloader"):
        cfg.train_dataloader.setdefault("pin_memory", True)


def configure_distributed(cfg: Config) -> None:
    """Select the wrapper through which several processes share the model."""
    if cfg.launcher == "none":
        return
    if cfg.launcher == "pytorch" and not torch.cuda.is_available():
        _configure_cpu_distributed(cfg)
    elif cfg.get("sync_bn") == "torch" and not cfg.get("model_wrapper_cfg"):
        cfg.sync_bn = None
        cfg.model_wrapper_cfg = _build_wrapper_config(cfg, "SyncedDataParallel")


def _build_wrapper_config(cfg: Config, wrapper_type: str) -> dict:
    return dict(
        type=wrapper_type,
        broadcast_buffers=False,
        find_unused_parameters=cfg.get("find_unused_parameters", False),
    )


def _configure_cpu_distributed(cfg: Config) -> None:
    """Support ``torchrun`` without GPUs, where mmengine assumes NCCL, device ids and SyncBN."""
    if not torch.distributed.is_initialized():
        torch.distributed.init_process_group("gloo")
    cfg.model_wrapper_cfg = _build_wrapper_config(cfg, "MMDistributedDataParallel")
    cfg.model_wrapper_cfg.device_ids = None
    cfg.sync_bn = None
    _replace_sync_batch_norm(cfg.model)


def _replace_sync_batch_norm(node: object) -> None:
    if isinstance(node, dict):
        if node.get("type") == "SyncBN":
            node["type"] = "BN"
        _replace_sync_batch_norm(list(node.values()))
    elif isinstance(node, list | tuple):
        for child in node:
            _replace_sync_batch_norm(child)
