"""Train a model: load, complete and validate its config, then build and run a ``Runner``."""

from pathlib import Path

from mmengine import Config
from mmengine.dist import barrier
from mmengine.runner import Runner

# Imported first, since it silences what mmseg prints on import.
from mmseg_polyp import plugin  # noqa: F401
from mmseg_polyp.checkpoint.loading import load_weights, read_checkpoint
from mmseg_polyp.checkpoint.metadata import ModelMetadata
from mmseg_polyp.checkpoint.model_file import find_deployment_limitation
from mmseg_polyp.checkpoint.paths import find_latest_checkpoint, get_model_path, is_url
from mmseg_polyp.checkpoint.provenance import Provenance
from mmseg_polyp.checkpoint.resume import require_same_run
from mmseg_polyp.config.accessors import get_hook_configs
from mmseg_polyp.config.completion import complete_config
from mmseg_polyp.config.datasets import summarize_data
from mmseg_polyp.config.launch import get_world_size, is_rank_zero, warn_on_rank_zero
from mmseg_polyp.config.precision import enable_amp_training
from mmseg_polyp.config.source import is_runner_dump
from mmseg_polyp.config.splits import (
    hold_out_validation,
    restore_groups,
    select_fold,
    separate_patients,
)
from mmseg_polyp.config.validation import translate_build_errors, validate_config
from mmseg_polyp.data_index.cache import cache_data_index
from mmseg_polyp.engine import ModelInfoHook, unwrap_segmentor
from mmseg_polyp.errors import CheckpointError, ConfigError, PolypError
from mmseg_polyp.evaluation.results import archive_results

from .runner import build_runner, copy_or_load_config, lock_run_directories


@translate_build_errors()
@cache_data_index()
def train_model(
    cfg: Config | str | Path,
    resume: bool = False,
    amp: bool = False,
    fold: tuple[int, int] | None = None,
    val_fraction: float | None = None,
    cuda_graph: bool | None = None,
) -> Path | None:
    """Train a model in ``cfg.work_dir``.

    Args:
        cfg: A config, which is not modified, or a name or path for :func:`load_config`.
        resume: Continue from the latest checkpoint in ``cfg.work_dir``.
        amp: Train in bfloat16 or, on an older GPU, in float16.
        fold: ``(K, N)`` excludes part K of N of the training patients, for cross-validation.
        val_fraction: Validate on this fraction of the training patients.
        cuda_graph: Overrides this argument of the config's ``TrainStepHook``.

    Returns:
        The path of the last checkpoint, or None if the config saves none.

    Example:
        >>> from mmseg_polyp.apis import load_config, train_model
        >>> cfg = load_config("demo_pld", {"work_dir": "runs/pld"}, data_root="data/polyp")
        >>> checkpoint_path = train_model(cfg, val_fraction=0.1)
    """
    cfg = copy_or_load_config(cfg)
    if resume or cfg.get("resume"):
        _restore_resumed_groups(cfg)
    if fold:
        select_fold(cfg, fold=fold[0], fold_count=fold[1])
    if val_fraction is not None:
        hold_out_validation(cfg, val_fraction)
    work_dir = Path(cfg.work_dir)
    # Read before the data is validated, so that a wrong load_from is reported immediately.
    initial_checkpoint = {}
    if cfg.get("load_from") and not find_latest_checkpoint(work_dir):
        initial_checkpoint = read_checkpoint(cfg.load_from)
    cfg, provenance = prepare_training(cfg)
    if amp:
        enable_amp_training(cfg)
    if cuda_graph is not None:
        _set_cuda_graph(cfg, cuda_graph)

    with lock_run_directories(cfg, work_dir):
        resume = resume or bool(cfg.get("resume"))
        runner = _build_training_runner(cfg, provenance, initial_checkpoint, resume)
        if is_rank_zero(cfg):
            # A killed process leaves these temporary files.
            for partial_path in work_dir.glob(".*.partial"):
                partial_path.unlink()
        limitation = find_deployment_limitation(ModelMetadata.from_config(cfg))
        if limitation:
            warn_on_rank_zero(cfg, limitation)
        _require_iterations(runner)
        previous_checkpoint_path = find_latest_checkpoint(work_dir)
        try:
            runner.train()
        finally:
            if is_rank_zero(cfg) and find_latest_checkpoint(work_dir) != previous_checkpoint_path:
                archive_results(work_dir)
        barrier()
        return find_latest_checkpoint(work_dir)


def prepare_training(cfg: Config) -> tuple[Config, Provenance]:
    """Return a completed and validated copy of ``cfg``, and the provenance of its checkpoints."""
    cfg = copy_or_load_config(cfg)
    complete_config(cfg, "train")
    validate_config(cfg, "train")
    separate_patients(cfg, "train")
    training_data = summarize_data(cfg, "train")
    summarize_data(cfg, "val")
    provenance = Provenance.from_config(
        cfg,
        get_world_size(cfg),
        data_hash=training_data.data_hash,
        frame_size=training_data.frame_size,
        training_image_hashes=[hashes.image for hashes in training_data.frame_hashes],
    )
    return cfg, provenance


def _set_cuda_graph(cfg: Config, cuda_graph: bool) -> None:
    hooks = [hook for hook in get_hook_configs(cfg) if hook.get("type") == "TrainStepHook"]
    if cuda_graph and not hooks:
        raise ConfigError(
            "cuda_graph (--cuda-graph) requires TrainStepHook: remove default_hooks.train_step=None"
        )
    for hook in hooks:
        hook.cuda_graph = cuda_graph


def _restore_resumed_groups(cfg: Config) -> None:
    source = find_latest_checkpoint(Path(cfg.work_dir)) or cfg.get("load_from")
    checkpoint = read_checkpoint(source) if source else {}
    if "message_hub" in checkpoint:
        restore_groups(cfg, checkpoint)


def _build_training_runner(
    cfg: Config, provenance: Provenance, initial_checkpoint: dict, resume: bool
) -> Runner:
    """Build a runner that starts from scratch, from ``initial_checkpoint``, or where it stopped."""
    work_dir, load_from = Path(cfg.work_dir), cfg.get("load_from")
    latest_path = find_latest_checkpoint(work_dir)
    if latest_path and not resume:
        raise PolypError(
            f"{work_dir} already holds {latest_path.name}: set resume (--resume), or change "
            "work_dir (--work-dir)"
        )
    _require_no_config_overwrite(cfg)
    source = latest_path or load_from
    checkpoint = read_checkpoint(latest_path) if latest_path else initial_checkpoint

    # With resume, load_from may name a checkpoint of another directory, as in mmseg.
    is_resuming = (
        resume and "message_hub" in checkpoint and (is_url(source) or Path(source).is_file())
    )
    if latest_path and not is_resuming:
        raise CheckpointError(
            f"{latest_path} cannot be resumed: use load_from, and a new work_dir (--work-dir)"
        )
    if is_resuming:
        _prepare_resume(cfg, provenance, checkpoint, source)
    elif resume:
        warn_on_rank_zero(cfg, f"{work_dir} has no checkpoint, so training starts at iteration 0")

    # mmengine would open load_from unsafely, and would only warn about mismatched weights.
    cfg.resume = is_resuming
    cfg.load_from = str(get_model_path(source)) if is_resuming else None
    runner = build_runner(cfg)
    model_info_hooks = [hook for hook in runner.hooks if isinstance(hook, ModelInfoHook)]
    for hook in model_info_hooks:
        # The weights have also been trained on the data of the checkpoint that they start from.
        hook.provenance = provenance.inherit_from(
            Provenance.from_checkpoint(checkpoint), resumed=is_resuming
        )
    if source:
        runner.cfg.update(load_from=load_from, resume=False)
        runner.dump_config()
        # The checkpoint replaces the backbone's weights, which then need no download.
        unwrap_segmentor(runner).backbone.init_cfg = None
    if source and not is_resuming:
        _load_initial_weights(runner, checkpoint, source)
        for hook in model_info_hooks:
            hook.load_normalization(runner, checkpoint)
    return runner


def _prepare_resume(
    cfg: Config, provenance: Provenance, checkpoint: dict, source: str | Path
) -> None:
    """Require that ``checkpoint`` belongs to this run, and take its seed if ``cfg`` has none."""
    if "config" in checkpoint["meta"]:
        raise CheckpointError(
            f"refusing to resume from {source}: mmengine would run its stored config"
        )
    cfg.randomness = dict(cfg.get("randomness") or {})
    if cfg.randomness.get("seed") is None:
        cfg.randomness.seed = checkpoint["meta"].get("seed")
    require_same_run(cfg, provenance, checkpoint, source)


def _require_no_config_overwrite(cfg: Config) -> None:
    """mmengine dumps the config into ``work_dir``, where it may replace only an earlier dump."""
    dump_path = Path(cfg.work_dir, Path(cfg.filename or "").name)
    if dump_path.is_file() and not is_runner_dump(dump_path):
        raise ConfigError(
            f"the run would write its config over {dump_path}: move it, or choose another "
            "work_dir (--work-dir)"
        )


def _require_iterations(runner: Runner) -> None:
    if not runner.max_iters:
        dataloader = runner.train_dataloader
        raise ConfigError(
            f"training has no step to take: {runner.max_epochs} epochs of "
            f"{len(dataloader.dataset)} items, in full batches of {dataloader.batch_size}. "
            "Lower train_dataloader.batch_size, or raise train_cfg.max_epochs"
        )


def _load_initial_weights(runner: Runner, checkpoint: dict, source: str | Path) -> None:
    """Implement ``load_from``. The backbone must match; other tensors may be newly initialized."""
    model = unwrap_segmentor(runner)
    model.init_weights()
    model_weights, stored_weights = model.state_dict(), checkpoint["state_dict"]
    new_weights = {
        key: tensor
        for key, tensor in model_weights.items()
        if not key.startswith("backbone.")
        and (key not in stored_weights or stored_weights[key].shape != tensor.shape)
    }
    loaded_weights = {key: stored_weights[key] for key in model_weights if key in stored_weights}
    load_weights(model, loaded_weights | new_weights, source)
    loaded_count = len(model_weights) - len(new_weights)
    runner.logger.info(f"Loaded {loaded_count} of {len(model_weights)} tensors from {source}")
