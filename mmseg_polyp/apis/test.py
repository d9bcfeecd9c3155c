"""Evaluate a checkpoint on the test data of a config."""

import time
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import torch
from mmengine import Config
from mmengine.runner import Runner

# Imported first, since it silences what mmseg prints on import.
from mmseg_polyp import plugin  # noqa: F401
from mmseg_polyp.checkpoint.allowlist import guard_imports
from mmseg_polyp.checkpoint.config_utils import to_builtin
from mmseg_polyp.checkpoint.loading import load_weights, read_checkpoint
from mmseg_polyp.checkpoint.metadata import ModelMetadata
from mmseg_polyp.checkpoint.paths import (
    BUNDLED_MODELS_DIRECTORY,
    find_latest_checkpoint,
    get_model_path,
    is_url,
)
from mmseg_polyp.checkpoint.provenance import Provenance
from mmseg_polyp.checkpoint.resume import describe_patient_id_change, has_held_out_patients
from mmseg_polyp.config.accessors import get_dataset_configs, get_metric_configs
from mmseg_polyp.config.checkpoint_settings import (
    apply_checkpoint_normalization,
    apply_checkpoint_settings,
)
from mmseg_polyp.config.completion import complete_config
from mmseg_polyp.config.datasets import DataSummary, summarize_data
from mmseg_polyp.config.launch import is_rank_zero, warn_on_rank_zero
from mmseg_polyp.config.precision import enable_amp_testing
from mmseg_polyp.config.splits import (
    hold_out_validation,
    restore_groups,
    select_fold,
    separate_patients,
)
from mmseg_polyp.config.tta import enable_tta, get_custom_tta_settings
from mmseg_polyp.config.validation import translate_build_errors, validate_config
from mmseg_polyp.data_index.cache import cache_data_index
from mmseg_polyp.datasets.wrappers import is_polyp_dataset
from mmseg_polyp.engine import is_early_stopped, unwrap_segmentor
from mmseg_polyp.errors import CheckpointError, ConfigError
from mmseg_polyp.evaluation.events import (
    DEFAULT_MIN_DURATION,
    EVENT_DETAILS,
    EVENT_METRICS,
    validate_event_options,
)
from mmseg_polyp.evaluation.functional import ALL_METRICS
from mmseg_polyp.evaluation.metrics.polyp_metric import PolypMetric
from mmseg_polyp.evaluation.protocols import SubsetResult
from mmseg_polyp.evaluation.provenance import ResultsProvenance
from mmseg_polyp.evaluation.results import (
    RESULTS_FILE_NAME,
    write_results,
    write_results_without_overwrite,
)
from mmseg_polyp.fileio.outputs import require_empty_directory
from mmseg_polyp.utils.devices import disable_tf32
from mmseg_polyp.utils.hashing import hash_weights

from .cost import measure_cost
from .runner import build_runner, copy_or_load_config, get_config_name, lock_run_directories

# EarlyStoppingHook builds the training loop. The state dict already holds EMAHook's averages.
TRAINING_ONLY_HOOKS = ("EarlyStoppingHook", "EMAHook")


class EvaluationOutput(NamedTuple):
    """The output of :func:`test_model`.

    Attributes:
        subsets: The results of ``PolypMetric`` for each test subset. Empty on ranks above 0.
        other_metrics: The values of any other metrics, such as ``IoUMetric``.
        results_path: The results file, if ``subsets`` is not empty.
    """

    subsets: dict[str, SubsetResult]
    other_metrics: dict[str, float]
    results_path: Path | None


@translate_build_errors()
@cache_data_index()
def test_model(
    cfg: Config | str | Path,
    checkpoint: str | Path,
    output_directory: str | Path | None = None,
    tta: bool = False,
    amp: bool = False,
    use_config: bool = False,
    fold: tuple[int, int] | None = None,
    *,
    split: str | None = None,
    val_fraction: float | None = None,
    min_duration: float | None = None,
    fps: float | None = None,
) -> EvaluationOutput:
    """Score a checkpoint on every test subset, and write the results to ``cfg.work_dir``.

    Args:
        cfg: A config, which is not modified, or a name or path for :func:`load_config`.
        checkpoint: A file, a URL, the ``work_dir`` of a run, or the name of a bundled model.
        output_directory: A new directory for masks, probability maps and a copy of the results.
        tta: Use the config's ``tta_model`` and ``tta_pipeline``, by default three flips.
        amp: Run in bfloat16 or, on an older GPU, in float16.
        use_config: Take the model's settings from the config, and not from the checkpoint.
        fold: ``(K, N)`` tests on part K of N of the training patients.
        split: Score this split of the test data instead, such as ``"val"``.
        val_fraction: Score the patients that ``train_model`` holds out with this value instead.
        min_duration: Sets that argument of ``PolypMetric``, which defaults to 0.5 seconds.
        fps: Sets that argument of ``PolypMetric``: the frame rate of clips without frame times.

    Example:
        >>> from mmseg_polyp.apis import load_config, test_model
        >>> cfg = load_config("finetune-realtime", data_root="data/polyp")
        >>> output = test_model(cfg, "polyp-realtime")
        >>> {name: subset.scores["dice"] for name, subset in output.subsets.items()}
    """
    cfg = copy_or_load_config(cfg)
    work_dir = Path(cfg.work_dir)
    output_directory = Path(output_directory) if output_directory else None
    contents = read_checkpoint(checkpoint)
    # A bundled model is the baseline on the same fold as a new run.
    if get_model_path(checkpoint).parent != BUNDLED_MODELS_DIRECTORY:
        restore_groups(cfg, contents)
    if fold:
        select_fold(cfg, fold=fold[0], fold_count=fold[1])

    select_test_split(cfg, split, val_fraction)
    separate_patients(cfg, "test")
    _disable_training(cfg)
    complete_config(cfg, "test", tta)
    test_data = summarize_data(cfg, "test")
    stored_metadata = ModelMetadata.from_checkpoint(contents)
    untrusted_model = {}
    if stored_metadata and use_config:
        apply_checkpoint_normalization(cfg, stored_metadata)
    elif stored_metadata:
        untrusted_model = apply_checkpoint_settings(cfg, stored_metadata, checkpoint)
        # The checkpoint's pipeline may need another batch size.
        complete_config(cfg, "test", tta)
    validate_config(cfg, "test", tta)

    metadata = ModelMetadata.from_config(cfg)
    _configure_metric_outputs(cfg, output_directory)
    amp = bool(cfg.test_cfg.get("fp16")) or (amp and enable_amp_testing(cfg))
    options = dict(tta=tta, amp=amp, settings=metadata.get_settings())
    options |= _configure_event_metrics(cfg, min_duration, fps)
    if tta:
        tta_settings = get_custom_tta_settings(cfg)
        if tta_settings:
            options["tta_settings"] = tta_settings
        enable_tta(cfg)
    if val_fraction is not None:
        _require_unseen_validation_data(cfg, contents, test_data, checkpoint)
    provenance = _build_results_provenance(cfg, checkpoint, contents, test_data, options)

    with disable_tf32(), lock_run_directories(cfg, work_dir, output_directory):
        if output_directory and is_rank_zero(cfg):
            require_empty_directory(output_directory)
        # A runner dumps its config into work_dir, where the training config must be preserved.
        cfg.work_dir = str(work_dir / "test_logs")
        runner = build_test_runner(cfg, contents, checkpoint, metadata, untrusted_model)
        subsets, other_metrics, seconds = _run_test_loop(runner)
        if subsets is None or not is_rank_zero(cfg):
            return EvaluationOutput({}, other_metrics, None)
        provenance = replace(provenance, cost=measure_cost(runner, metadata, seconds))
        _relabel_held_out_splits(cfg, subsets, val_fraction)

        if output_directory and output_directory.resolve() != work_dir.resolve():
            write_results(output_directory / RESULTS_FILE_NAME, subsets, provenance)
        # results.json is reserved for the scores of the run's own latest checkpoint on test data.
        latest_path = find_latest_checkpoint(work_dir)
        is_primary = not latest_path or latest_path.samefile(get_model_path(checkpoint))
        is_primary &= all(subset.split in ("", "test") for subset in subsets.values())
        results_path = write_results_without_overwrite(work_dir, subsets, provenance, is_primary)
        return EvaluationOutput(subsets, other_metrics, results_path)


def select_test_split(cfg: Config, split: str | None, val_fraction: float | None) -> None:
    """Apply the arguments ``split`` and ``val_fraction`` of :func:`test_model` to ``cfg``."""
    if split and (val_fraction is not None or cfg.get("fold")):
        raise ConfigError(
            "split (--split) excludes val_fraction (--val-fraction) and fold (--fold)"
        )
    if val_fraction is not None:
        hold_out_validation(cfg, val_fraction)
        cfg.test_dataloader.dataset = cfg.val_dataloader.dataset
    elif split:
        datasets = get_dataset_configs(cfg, "test")
        if not all(map(is_polyp_dataset, datasets)):
            raise ConfigError("split (--split) requires PolypDataset or SUNSEGDataset")
        for dataset in datasets:
            dataset.split = split


def build_test_runner(
    cfg: Config, contents: dict, source: str | Path, metadata: ModelMetadata, untrusted_model: dict
) -> Runner:
    """Build the runner of a completed ``cfg``, and load a checkpoint into it.

    Args:
        cfg: Modified in place.
        contents: The checkpoint, from :func:`read_checkpoint`.
        source: Its path, for messages.
        metadata: That of the model in ``cfg``.
        untrusted_model: The part of the model config that comes from the checkpoint.
    """
    # cuDNN would benchmark its kernels again each time that a video ends and the batch shrinks.
    cfg.env_cfg = dict(cfg.get("env_cfg") or {}, cudnn_benchmark=False)
    # Settings from the file are built with the same restrictions as in predict.
    with guard_imports(untrusted_model):
        runner = build_runner(cfg)
    load_weights(unwrap_segmentor(runner), contents["state_dict"], source)
    if metadata.channels_last:
        unwrap_segmentor(runner).to(memory_format=torch.channels_last)
    return runner


def find_checkpoint_work_dir(checkpoint: str | Path) -> Path | None:
    """Return the ``work_dir`` that ``checkpoint`` is or belongs to, wherever it was trained."""
    path = Path(checkpoint)
    directory = path if path.is_dir() else path.parent
    return directory if path.exists() and find_latest_checkpoint(directory) else None


def enable_visualization(cfg: Config, show: bool, show_dir: str | None, wait_time: float) -> None:
    """Draw each test image with mmseg's ``SegVisualizationHook``.

    Args:
        cfg: Modified in place.
        show: Display the images in a window.
        show_dir: Save the images in this directory.
        wait_time: The seconds for which to display each image.
    """
    cfg.default_hooks.visualization = dict(
        type="SegVisualizationHook", draw=True, interval=1, show=show, wait_time=wait_time
    )
    cfg.visualizer.save_dir = show_dir


def _disable_training(cfg: Config) -> None:
    cfg.load_from, cfg.resume = None, False
    cfg.val_dataloader = cfg.val_cfg = cfg.val_evaluator = None
    for name, hook in list((cfg.get("default_hooks") or {}).items()):
        if hook and to_builtin(hook.get("type")) in TRAINING_ONLY_HOOKS:
            del cfg.default_hooks[name]
    if cfg.get("custom_hooks"):
        cfg.custom_hooks = [
            hook
            for hook in cfg.custom_hooks
            if to_builtin(hook.get("type")) not in TRAINING_ONLY_HOOKS
        ]


def _configure_metric_outputs(cfg: Config, output_directory: Path | None) -> None:
    polyp_metrics = get_metric_configs(cfg, "test", "PolypMetric")
    for metric in polyp_metrics:
        metric["log_table"] = False
    if output_directory:
        # IoUMetric names its files by their stems alone, so it writes only if PolypMetric cannot.
        for metric in polyp_metrics or get_metric_configs(cfg, "test", "IoUMetric"):
            metric["output_dir"] = str(output_directory)


def _configure_event_metrics(cfg: Config, min_duration: float | None, fps: float | None) -> dict:
    """Set the options that are not None, and return those that differ from their defaults."""
    defaults = dict(min_duration=DEFAULT_MIN_DURATION, fps=None)
    arguments = dict(min_duration=min_duration, fps=fps)
    options: dict = {}
    for metric in get_metric_configs(cfg, "test", "PolypMetric"):
        metric.update({name: value for name, value in arguments.items() if value is not None})
        options = {name: metric.get(name, default) for name, default in defaults.items()}
        validate_event_options(**options)
    return {name: value for name, value in options.items() if value != defaults[name]}


def _run_test_loop(
    runner: Runner,
) -> tuple[dict[str, SubsetResult] | None, dict[str, float], float]:
    """Return the results of ``PolypMetric`` or None, the other metrics, and the seconds taken."""
    metrics = [
        metric for metric in runner.test_evaluator.metrics if isinstance(metric, PolypMetric)
    ]
    start_time = time.perf_counter()
    try:
        scores = runner.test()
    finally:
        for metric in metrics:
            metric.shutdown_workers()
    seconds = time.perf_counter() - start_time
    excluded_names = (*ALL_METRICS, *EVENT_METRICS, *EVENT_DETAILS, "time", "data_time")
    other_metrics = {
        name: float(value)
        for name, value in scores.items()
        if name.rpartition("/")[2] not in excluded_names
    }
    return metrics[0].subset_results if metrics else None, other_metrics, seconds


def _relabel_held_out_splits(
    cfg: Config, subsets: dict[str, SubsetResult], val_fraction: float | None
) -> None:
    """Name the role of patients that are held out of the data's ``train`` split."""
    datasets = get_dataset_configs(cfg, "test")
    is_partition = any(tuple(d.get("cut", (0, 1))) != (0, 1) or d.get("held_out") for d in datasets)
    for subset in subsets.values():
        if val_fraction is not None:
            subset.split = "val"
        elif cfg.get("fold"):
            subset.split = "test"
        elif is_partition and subset.split == "train":
            subset.split = ""


def _build_results_provenance(
    cfg: Config, checkpoint: str | Path, contents: dict, test_data: DataSummary, options: dict
) -> ResultsProvenance:
    """Describe the test, and report test frames or folds that the model was trained on."""
    training = Provenance.from_checkpoint(contents)
    config_name = training.config_name or get_config_name(cfg)
    leaked_frame_count = test_data.count_leaked_frames(training)
    model_path = get_model_path(checkpoint)
    if model_path.parent == BUNDLED_MODELS_DIRECTORY:
        # A bundled model was trained on no fold, and is the baseline for a fine-tuned model.
        config_name = model_path.stem
    elif cfg.get("fold"):
        _require_unseen_fold(cfg, contents, leaked_frame_count, checkpoint)
    if leaked_frame_count:
        warn_on_rank_zero(
            cfg, "the model was trained on some of these frames, so its scores are too high"
        )
    if training.calibration and training.calibration.get("data") == test_data.data_hash:
        warn_on_rank_zero(cfg, "the model was calibrated on these frames, so its scores are biased")
    progress = _format_partial_progress(contents["meta"], training)
    if progress and Path(checkpoint).is_dir():
        warn_on_rank_zero(cfg, f"{checkpoint} is not finished: it has reached {progress}")

    location = str(checkpoint) if is_url(checkpoint) else str(Path(checkpoint).absolute())
    return ResultsProvenance(
        config_name=config_name,
        weights_hash=hash_weights(contents["state_dict"]),
        iteration=contents["meta"].get("iter"),
        seed=contents["meta"].get("seed"),
        fold=cfg.get("fold"),
        training_config_hash=training.hash_training_config(cfg.get("fold")),
        training_data_hash=training.data_hash,
        test_data_hash=test_data.data_hash,
        leaked_frame_count=leaked_frame_count,
        options=options,
        paths=dict(checkpoint=location, data=test_data.data_roots),
    )


def _require_unseen_fold(
    cfg: Config, contents: dict, leaked_frame_count: int, source: str | Path
) -> None:
    """Reject a model that may have been trained on ``cfg.fold``.

    A run of the same fold always passes, since two patients may have an identical black frame.
    """
    training = Provenance.from_checkpoint(contents)
    # Re-encoded images have other hashes, but the record of another fold is still evidence.
    may_have_leaked = training.training_image_hashes is None or training.fold not in (
        None,
        cfg.fold,
    )
    if not leaked_frame_count and not may_have_leaked:
        return
    if not _has_same_training_data(cfg, training):
        raise CheckpointError(
            f"{source} was not trained on the rest of fold {cfg.fold}, and "
            f"{'has' if leaked_frame_count else 'may have'} seen that fold"
            + describe_patient_id_change(contents)
        )


def _require_unseen_validation_data(
    cfg: Config, contents: dict, test_data: DataSummary, source: str | Path
) -> None:
    """Reject a run that held out other patients than ``val_fraction`` now selects."""
    training = Provenance.from_checkpoint(contents)
    leaked_frame_count = test_data.count_leaked_frames(training)
    if not leaked_frame_count or not has_held_out_patients(contents):
        return
    if not _has_same_training_data(cfg, training):
        raise CheckpointError(
            f"{source} was trained on {leaked_frame_count} of the {len(test_data.frame_hashes)} "
            "frames that val_fraction (--val-fraction) selects. Set the value and the data_root "
            "(--data-root) of its training" + describe_patient_id_change(contents)
        )


def _has_same_training_data(cfg: Config, training: Provenance) -> bool:
    if training.data_hash is None:
        return False
    return training.data_hash == summarize_data(cfg, "train").data_hash


def _format_partial_progress(meta: dict, training: Provenance) -> str | None:
    """Return a text such as ``"epoch 3 of 10"``, or None if the run has ended."""
    if is_early_stopped(meta):
        return None
    for unit in ("epoch", "iter"):
        planned_count = (training.training_config or {}).get(f"train_cfg.max_{unit}s", 0)
        if meta.get(unit, planned_count) < planned_count:
            return f"{unit} {meta[unit]} of {planned_count}"
    return None
