"""Choose a model's operating point on validation data."""

import copy
import logging
import math
import tempfile
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple

from mmengine import Config

# Imported first, since it silences what mmseg prints on import.
from mmseg_polyp import plugin  # noqa: F401
from mmseg_polyp.checkpoint.config_utils import to_builtin
from mmseg_polyp.checkpoint.constants import METADATA_KEY
from mmseg_polyp.checkpoint.loading import read_checkpoint
from mmseg_polyp.checkpoint.metadata import ModelMetadata
from mmseg_polyp.checkpoint.model_file import ModelFile, require_deployable, write_checkpoint
from mmseg_polyp.checkpoint.provenance import Provenance
from mmseg_polyp.checkpoint.resume import describe_patient_id_change
from mmseg_polyp.config.accessors import get_dataset_configs
from mmseg_polyp.config.checkpoint_settings import apply_checkpoint_pipeline
from mmseg_polyp.config.completion import complete_config
from mmseg_polyp.config.datasets import (
    DataSummary,
    get_available_splits,
    select_frames,
    summarize_data,
)
from mmseg_polyp.config.lookup import get_configs_directory
from mmseg_polyp.config.splits import restore_groups
from mmseg_polyp.config.validation import translate_build_errors
from mmseg_polyp.data_index.cache import cache_data_index
from mmseg_polyp.datasets import PolypDataset
from mmseg_polyp.engine.hooks.logit_recorder_hook import LogitRecorderHook
from mmseg_polyp.errors import CheckpointError, ConfigError, DatasetError
from mmseg_polyp.evaluation.calibration import (
    Calibration,
    CalibrationLimits,
    OperatingPoint,
    resolve_limits,
    search_operating_point,
)
from mmseg_polyp.evaluation.events import DEFAULT_MIN_DURATION, validate_event_options
from mmseg_polyp.fileio.outputs import require_new_path
from mmseg_polyp.models.utils import get_threshold
from mmseg_polyp.streaming.still_rule import StillRule
from mmseg_polyp.streaming.tracker import TrackRule
from mmseg_polyp.utils.devices import disable_tf32
from mmseg_polyp.visualization.calibration_figure import write_calibration_figure

from .test import build_test_runner, select_test_split

# Two patients may have an identical frame, such as a black one.
MAX_LEAKED_FRACTION = 0.01
# The entries of a checkpoint's meta that a results file records.
TRAINING_META_KEYS = ("seed", "iter", "epoch")

logger = logging.getLogger("mmseg_polyp")


class CalibrationOutput(NamedTuple):
    """The output of :func:`calibrate_model`.

    Attributes:
        calibration: The operating point, and its results on the validation data.
        model_path: The calibrated model file.
        figure_path: The figure of Dice against each limited metric.
    """

    calibration: Calibration
    model_path: Path
    figure_path: Path


@translate_build_errors()
@cache_data_index()
def calibrate_model(
    model: str | Path,
    data_root: str | Path,
    output_path: str | Path,
    *,
    max_false_alarm_rate: float | None = None,
    max_still_false_alarm_rate: float | None = None,
    max_video_false_alarm_rate: float | None = None,
    max_false_events: float | None = None,
    min_duration: float = DEFAULT_MIN_DURATION,
    fps: float | None = None,
    val_fraction: float | None = None,
) -> CalibrationOutput:
    """Write a copy of ``model`` with the operating point of the best Dice under the given limits.

    The network runs once over the ``val`` split, or over all the data if it states no splits.

    Args:
        model: A model file, a checkpoint, the ``work_dir`` of a run, or a bundled model's name.
        data_root: A dataset directory, or a manifest.
        output_path: A new ``.pth`` file. The figure gets the same name with ``.png``.
        max_false_alarm_rate: See :class:`CalibrationLimits`.
        max_still_false_alarm_rate: See :class:`CalibrationLimits`.
        max_video_false_alarm_rate: See :class:`CalibrationLimits`.
        max_false_events: See :class:`CalibrationLimits`.
        min_duration: The seconds for which hits or false components must last in event metrics.
        fps: The frame rate of the clips that have no frame times.
        val_fraction: Use the patients that ``train_model`` holds out with this value instead.

    Example:
        >>> from mmseg_polyp.apis import calibrate_model
        >>> output = calibrate_model("runs/mine", "data", "mine.pth", max_false_alarm_rate=0.05)
        >>> output.calibration.scores["video"]["dice"]
    """
    limits = CalibrationLimits(
        max_false_alarm_rate,
        max_still_false_alarm_rate,
        max_video_false_alarm_rate,
        max_false_events,
    )
    validate_event_options(min_duration, fps)
    output_path = Path(output_path)
    if output_path.suffix != ".pth":
        raise ConfigError(f"output_path (--out) must end with .pth, got {output_path}")
    figure_path = output_path.with_suffix(".png")
    require_new_path(output_path)
    require_new_path(figure_path)

    checkpoint = read_checkpoint(model)
    model_file = ModelFile.from_checkpoint(checkpoint, model)
    metadata, segmentor = model_file.metadata, model_file.segmentor
    require_deployable(metadata)
    if metadata.pipeline is None:
        raise CheckpointError(f"{model} records no test pipeline: convert it with its config")
    cfg = _build_config(checkpoint, metadata, data_root, val_fraction)
    data = summarize_data(cfg, "test")
    _require_unseen_data(data, checkpoint, model)
    [dataset] = get_dataset_configs(cfg, "test")
    resolved_limits = resolve_limits(select_frames(dataset), limits, min_duration, fps)
    current = OperatingPoint(
        get_threshold(segmentor),
        TrackRule.from_test_cfg(segmentor.test_cfg),
        StillRule.from_test_cfg(segmentor.test_cfg),
    )

    output_path.parent.mkdir(parents=True, exist_ok=True)
    # The system's temporary directory may be in memory, and the logits can take gigabytes.
    with tempfile.TemporaryDirectory(".partial", ".logits-", output_path.parent) as directory:
        cfg.work_dir = directory
        recorder = LogitRecorderHook(Path(directory))
        with disable_tf32():
            runner = build_test_runner(cfg, checkpoint, model, metadata, metadata.model)
            runner.register_hook(recorder)
            logger.info(f"running the network on {len(data.frame_hashes)} frames")
            runner.test()
        calibration = search_operating_point(
            recorder.frames, current, resolved_limits, min_duration, fps, segmentor.align_corners
        )

    # Model files are shared, so the record has no path and no name from the data.
    record = {
        "data": data.data_hash,
        "frames": len(data.frame_hashes),
        "options": asdict(limits) | dict(min_duration=min_duration, fps=fps),
        "scores": {
            input_type: {name: score for name, score in scores.items() if not math.isnan(score)}
            for input_type, scores in calibration.scores.items()
        },
    }
    write_calibration_figure(figure_path, calibration.trade_offs)
    _write_model(output_path, checkpoint, metadata, calibration.operating_point, record)
    return CalibrationOutput(calibration, output_path, figure_path)


def _build_config(
    checkpoint: dict, metadata: ModelMetadata, data_root: str | Path, val_fraction: float | None
) -> Config:
    """Build the config that runs the model on the validation data, without postprocessing."""
    base_directory = get_configs_directory() / "_base_"
    cfg = Config(
        Config.fromfile(base_directory / "default_runtime.py").to_dict()
        | Config.fromfile(base_directory / "datasets/pranet.py").to_dict()
    )
    cfg.model = copy.deepcopy(metadata.model)
    cfg.model.test_cfg = cfg.model.get("test_cfg") or dict(mode="whole")
    cfg.log_level = "WARNING"
    cfg.default_hooks.masks = None
    cfg.train_dataloader.dataset.data_root = cfg.test_dataloader.dataset.data_root = str(data_root)
    apply_checkpoint_pipeline(cfg, ModelMetadata.from_config(cfg), metadata)
    if val_fraction is None:
        splits = get_available_splits(cfg.test_dataloader.dataset)
        if splits and "val" not in splits:
            raise DatasetError(
                f"{data_root} has no val split, only {' and '.join(sorted(splits))}. Give some "
                "patients the split val in a manifest, or set the val_fraction (--val-fraction) "
                "with which the model was trained"
            )
    restore_groups(cfg, checkpoint)
    select_test_split(cfg, None if val_fraction else "val", val_fraction)
    cfg.train_dataloader = None
    cfg.test_cfg = dict(type="TestLoop")
    complete_config(cfg, "test")
    cfg.test_evaluator = []
    return cfg


def _require_unseen_data(data: DataSummary, checkpoint: dict, source: str | Path) -> None:
    leaked_frame_count = data.count_leaked_frames(Provenance.from_checkpoint(checkpoint))
    if leaked_frame_count > MAX_LEAKED_FRACTION * len(data.frame_hashes):
        raise DatasetError(
            f"{source} was trained on {leaked_frame_count} of these {len(data.frame_hashes)} "
            "frames, so a limit would not hold on new data. Calibrate on other patients, or set "
            "the val_fraction (--val-fraction) with which the model was trained"
            + describe_patient_id_change(checkpoint)
        )
    if leaked_frame_count:
        logger.warning(f"the model was trained on {leaked_frame_count} of these frames")


def _write_model(
    path: Path,
    checkpoint: dict,
    metadata: ModelMetadata,
    point: OperatingPoint,
    record: dict[str, Any],
) -> None:
    """Write the checkpoint's own tensors, so that their dtypes and their hash do not change."""
    metadata = copy.deepcopy(metadata)
    metadata.head_config["threshold"] = point.threshold
    test_cfg = metadata.model.get("test_cfg") or dict(mode="whole")
    metadata.model["test_cfg"] = test_cfg | point.to_test_cfg()
    metadata.provenance = replace(metadata.provenance, calibration=to_builtin(record))
    meta = {key: checkpoint["meta"][key] for key in TRAINING_META_KEYS if key in checkpoint["meta"]}
    meta |= {METADATA_KEY: metadata.to_dict(), "dataset_meta": PolypDataset.METAINFO}
    write_checkpoint(path, meta, checkpoint["state_dict"])
