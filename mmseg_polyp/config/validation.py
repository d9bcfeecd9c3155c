"""Reject a completed config that would train or test incorrectly."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from mmengine import Config
from mmengine.registry import build_functions

from mmseg_polyp.checkpoint.config_utils import get_head_configs, is_config_of_subclass
from mmseg_polyp.checkpoint.metadata import ModelMetadata
from mmseg_polyp.checkpoint.model_file import require_two_classes
from mmseg_polyp.datasets.wrappers import is_polyp_dataset
from mmseg_polyp.errors import ConfigError
from mmseg_polyp.evaluation.functional import ALL_METRICS
from mmseg_polyp.models import BinaryHead, DistillEncoderDecoder, VideoHead
from mmseg_polyp.models.losses import require_single_logit_losses
from mmseg_polyp.streaming.still_rule import StillRule
from mmseg_polyp.streaming.tracker import TrackRule

from .accessors import get_dataset_configs, get_hook_configs, get_metric_configs
from .datasets import select_frames

VALIDATION_HINT = (
    "hold out training patients with val_fraction (--val-fraction 0.1), or add a val split"
)


def validate_config(cfg: Config, mode: Literal["train", "test"], tta: bool = False) -> None:
    """Raise a ``PolypError`` if ``cfg`` is inconsistent. It is not modified.

    Args:
        cfg: A config that :func:`complete_config` has completed.
        mode: The run that follows.
        tta: Whether that run uses test-time augmentation.
    """
    _validate_model(cfg)
    if get_metric_configs(cfg, "val" if mode == "train" else "test", "PolypMetric"):
        require_two_classes(ModelMetadata.from_config(cfg))
    if mode == "train":
        _validate_unmasked_frames(cfg)
        _validate_checkpoint_hook(cfg)
        has_early_stopping = any(
            hook.get("type") == "EarlyStoppingHook" for hook in get_hook_configs(cfg)
        )
        if has_early_stopping and not cfg.get("val_dataloader"):
            raise ConfigError(f"EarlyStoppingHook needs validation: {VALIDATION_HINT}")
    if tta:
        _validate_tta(cfg)


@contextmanager
def translate_build_errors() -> Iterator[None]:
    """Raise ``ConfigError`` for an unregistered ``type`` or a wrong constructor argument.

    mmengine builds components lazily, so these errors can occur anywhere in a run.
    """
    try:
        yield
    except (KeyError, TypeError) as error:
        if not _is_build_error(error):
            raise
        raise ConfigError(f"invalid config: {error.args[0] if error.args else error}") from error


def _is_build_error(error: Exception) -> bool:
    """Return whether a registry raised ``error``, or a constructor that it called did."""
    codes = [frame.f_code for frame, _ in traceback.walk_tb(error.__traceback__)]
    if codes[-1].co_filename == build_functions.__file__:
        return True
    # A constructor passes the arguments that it does not know to its base class.
    is_building = any(code.co_filename == build_functions.__file__ for code in codes)
    return is_building and isinstance(error, TypeError) and codes[-1].co_name == "__init__"


def _validate_model(cfg: Config) -> None:
    TrackRule.from_test_cfg(cfg.model.get("test_cfg"))
    StillRule.from_test_cfg(cfg.model.get("test_cfg"))
    for head in get_head_configs(cfg.model) + get_head_configs(cfg.model, "auxiliary_head"):
        # A BinaryHead validates its own arguments.
        if is_config_of_subclass(head, BinaryHead) or head.get("out_channels") != 1:
            continue
        if head.get("num_classes", 2) > 2:
            raise ConfigError(f"{head.type} needs out_channels=None for {head.num_classes} classes")
        require_single_logit_losses(head.get("loss_decode", dict(type="CrossEntropyLoss")))


def _validate_unmasked_frames(cfg: Config) -> None:
    uses_unmasked = any(
        dataset.get("use_unmasked") for dataset in get_dataset_configs(cfg, "train")
    )
    if uses_unmasked and not is_config_of_subclass(cfg.model, DistillEncoderDecoder):
        raise ConfigError(
            f"use_unmasked=True yields frames with no mask, from which model.type={cfg.model.type} "
            "cannot learn: set model.type=DistillEncoderDecoder, or remove use_unmasked"
        )


def _validate_checkpoint_hook(cfg: Config) -> None:
    hook = cfg.default_hooks.get("checkpoint") or {}
    for key in ("out_dir", "filename_tmpl"):
        if hook.get(key):
            raise ConfigError(
                f"checkpoint.{key} would hide the checkpoints from resume, test and predict: "
                "remove it, and set work_dir (--work-dir)"
            )
    save_best = hook.get("save_best")
    if not save_best:
        return
    if not cfg.get("val_dataloader"):
        raise ConfigError(f"save_best needs validation: {VALIDATION_HINT}")
    if {metric["type"] for metric in get_metric_configs(cfg, "val")} != {"PolypMetric"}:
        return
    known_names = (*ALL_METRICS, "val_loss")
    names = [save_best] if isinstance(save_best, str) else save_best
    for name in names:
        if name.rpartition("/")[2] not in ("auto", *known_names):
            raise ConfigError(f"save_best is one of {', '.join(known_names)}, and not {name}")


def _validate_tta(cfg: Config) -> None:
    if is_config_of_subclass(get_head_configs(cfg.model)[-1], VideoHead):
        raise ConfigError(
            "tta (--tta) is for image models: each flip of a video would need its own references"
        )
    if not TrackRule.from_test_cfg(cfg.model.get("test_cfg")):
        return
    for dataset in filter(is_polyp_dataset, get_dataset_configs(cfg, "test")):
        if any(frame.clip for frame in select_frames(dataset)):
            raise ConfigError(
                "tta (--tta) does not support tracks on clips: set model.test_cfg.tracks=None"
            )
