"""Check that a checkpoint belongs to the run that is about to resume from it."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from mmseg_polyp.errors import CheckpointError

from .constants import METADATA_KEY
from .metadata import ModelMetadata
from .migrations import FORMAT_1_COMPARABLE_PREFIXES, parse_format_1_config
from .provenance import Difference, Provenance, get_training_config

if TYPE_CHECKING:
    from mmengine import Config

# Earlier formats were written by releases that derived other patients from some manifests.
FIRST_FORMAT_WITH_NORMALIZED_PATIENTS = 3


def require_same_run(
    cfg: Config,
    current: Provenance,
    checkpoint: dict,
    source: str | os.PathLike,
    *,
    may_extend: bool = True,
    compare_initial_weights: bool = False,
) -> None:
    """Raise :class:`CheckpointError` if other settings or data produced ``checkpoint``.

    Args:
        cfg: The completed config of the current run.
        current: The provenance of the current run.
        checkpoint: The result of :func:`read_checkpoint`.
        source: The path of the checkpoint, for the error message.
        may_extend: Accept another ``max_epochs`` or ``max_iters`` if nothing is scheduled. At a
            constant learning rate, a longer run begins with the same steps.
        compare_initial_weights: Also require the same ``load_from`` and ``init_cfg``.
    """
    stored = Provenance.from_checkpoint(checkpoint)
    if not stored.training_config:
        stored_config, current_config = _reconstruct_training_configs(cfg, checkpoint)
        stored = replace(stored, training_config=stored_config)
        current = replace(current, training_config=current_config)
    current_values = (current.training_config or {}).values()
    is_scheduled = bool(cfg.get("param_scheduler")) or "SmallFirstHook" in current_values
    for difference in current.diff(stored):
        if difference.field == "initial_weights" and not compare_initial_weights:
            continue
        if difference.key.startswith("train_cfg.max_") and may_extend and not is_scheduled:
            continue
        is_split_changed = difference.field == "data_hash" or difference.key.endswith("held_out")
        raise CheckpointError(
            f"cannot resume from {source}: {_describe_difference(difference)}. Revert the change, "
            f"or start a run in a new work_dir with load_from={source}"
            + (describe_patient_id_change(checkpoint) if is_split_changed else "")
        )


def has_held_out_patients(checkpoint: Mapping) -> bool:
    """Return whether the run of ``checkpoint`` held out a fold or a validation fraction."""
    training_config = Provenance.from_checkpoint(checkpoint).training_config or {}
    return any(key.endswith("held_out") for key in training_config)


def describe_patient_id_change(checkpoint: Mapping) -> str:
    """Return a message suffix on why unchanged data may now be split differently, or ``""``."""
    if not has_held_out_patients(checkpoint):
        return ""
    if checkpoint["meta"][METADATA_KEY]["format_version"] >= FIRST_FORMAT_WITH_NORMALIZED_PATIENTS:
        return ""
    return (
        ". If the data and the options are unchanged, the cause is the patient ids: the release "
        "that trained this run ignored a manifest column such as patient_id, and read spellings "
        "such as P01 and p-1 as two patients. Its split may then share patients between training "
        "and evaluation, so train it again from the start"
    )


def _describe_difference(difference: Difference) -> str:
    if difference.field == "data_hash":
        return "the training data has changed"
    if difference.key.endswith("held_out"):
        return "the validation fraction or the fold now holds out other patients"
    return str(difference)


def _reconstruct_training_configs(cfg: Config, checkpoint: dict) -> tuple[dict, dict]:
    """Return the (stored, current) settings that a checkpoint with no training config reveals.

    Such a checkpoint, as of format 1, records neither its data nor its training pipeline.
    """
    stored = _get_comparable_settings(parse_format_1_config(checkpoint["meta"].get("cfg", "")))
    current = _get_comparable_settings(cfg)
    stored_metadata = ModelMetadata.from_checkpoint(checkpoint)
    if stored_metadata is not None:
        stored |= _get_model_settings(stored_metadata)
        current |= _get_model_settings(ModelMetadata.from_config(cfg))
    return stored, current


def _get_comparable_settings(cfg: Mapping) -> dict[str, Any]:
    settings = get_training_config(cfg, world_size=1)
    return {key: v for key, v in settings.items() if key.startswith(FORMAT_1_COMPARABLE_PREFIXES)}


def _get_model_settings(metadata: ModelMetadata) -> dict[str, Any]:
    # The normalization is excluded, since it may have come from load_from.
    model = metadata.model | dict(data_preprocessor=None)
    settings = get_training_config(dict(model=model), world_size=1)
    settings["size"] = [
        list(transform["size"])
        for transform in metadata.pipeline or ()
        if transform["type"] == "SmoothResize"
    ]
    return settings
