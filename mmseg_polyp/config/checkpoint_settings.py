"""Apply a checkpoint's metadata to a config, so that ``test`` runs it as ``predict`` does."""

import copy
from pathlib import Path
from typing import Any

from mmengine import Config

from mmseg_polyp.checkpoint.allowlist import require_allowlisted
from mmseg_polyp.checkpoint.config_utils import MASK_LOADERS, flatten_config
from mmseg_polyp.checkpoint.metadata import ModelMetadata
from mmseg_polyp.checkpoint.migrations import migrate_test_pipeline
from mmseg_polyp.checkpoint.preprocessing import Preprocessor
from mmseg_polyp.checkpoint.provenance import find_differences
from mmseg_polyp.errors import CheckpointError

from .accessors import get_dataset_configs
from .launch import warn_on_rank_zero
from .tta import is_tta_based_on_test_pipeline, rebase_tta_pipeline


def apply_checkpoint_normalization(cfg: Config, stored: ModelMetadata) -> None:
    """Copy only ``mean`` and ``std``, which no ablation changes: the weights depend on them."""
    stored_preprocessor = stored.model.get("data_preprocessor") or {}
    if cfg.model.get("data_preprocessor"):
        for key in ("mean", "std"):
            if key in stored_preprocessor:
                cfg.model.data_preprocessor[key] = stored_preprocessor[key]


def apply_checkpoint_settings(cfg: Config, stored: ModelMetadata, source: str | Path) -> dict:
    """Copy a checkpoint's model and test pipeline into ``cfg``, except for ``cfg.overridden``.

    Args:
        cfg: Modified in place.
        stored: The checkpoint's metadata.
        source: The checkpoint's path, for messages.

    Returns:
        The part of the model config that now comes from the file, and so is untrusted.
    """
    configured = ModelMetadata.from_config(cfg)
    overridden_keys = cfg.get("overridden", [])
    for component in ("backbone", "decode_head"):
        actual = _get_value(stored.model, f"{component}.type")
        expected = _get_value(configured.model, f"{component}.type")
        if actual != expected:
            raise CheckpointError(
                f"{source} does not fit this config: its {component} is {actual}, not {expected}"
            )

    untrusted_model = {}
    if dict(flatten_config(configured.model)) != dict(flatten_config(stored.model)):
        try:
            require_allowlisted(stored.model)
        except ValueError as error:
            raise CheckpointError(
                f"refusing the settings in {source}: {error}. Set use_config (--use-config)"
            ) from error
        untrusted_model = stored.model
        overrides = {
            key: _get_value(cfg, key) for key in overridden_keys if key.startswith("model.")
        }
        cfg.model = copy.deepcopy(stored.model)
        cfg.merge_from_dict(overrides)
    if not any(key.startswith("test_dataloader") and ".pipeline" in key for key in overridden_keys):
        apply_checkpoint_pipeline(cfg, configured, stored)

    applied_settings = ModelMetadata.from_config(cfg).get_settings()
    differences = find_differences(applied_settings, configured.get_settings())
    if differences:
        keys = [difference.key for difference in differences[:3]]
        examples = ", ".join(f"{key}={applied_settings.get(key)}" for key in keys)
        warn_on_rank_zero(
            cfg,
            f"using the checkpoint's {examples}, not the config's. "
            "use_config (--use-config) overrides that",
        )
    return untrusted_model


def apply_checkpoint_pipeline(
    cfg: Config, configured: ModelMetadata, stored: ModelMetadata
) -> None:
    """Give the test datasets of ``cfg`` the ``stored`` pipeline, if ``configured`` differs."""
    if stored.pipeline is None:
        return
    if list(flatten_config(stored.pipeline)) == list(flatten_config(configured.pipeline)):
        return
    transforms = Preprocessor(stored.pipeline).pipeline
    if stored.is_endoscopic:
        transforms = [dict(type="CropToView"), *transforms]
    transforms = migrate_test_pipeline(
        transforms, configured.pipeline or [], stored.provenance.source_format_version
    )
    tta_follows_test = is_tta_based_on_test_pipeline(cfg)
    for dataset in get_dataset_configs(cfg, "test"):
        mask_loaders = [
            transform for transform in dataset.pipeline if transform["type"] in MASK_LOADERS
        ]
        image_loader, pack_transform = dict(type="LoadImageFromFile"), dataset.pipeline[-1]
        dataset.pipeline = [image_loader, *transforms, *mask_loaders, pack_transform]
    if tta_follows_test:
        rebase_tta_pipeline(cfg)


def _get_value(node: Any, dotted_key: str) -> Any:
    try:
        for key in dotted_key.split("."):
            node = node[int(key) if key.isdigit() else key]
    except KeyError, TypeError:
        return None
    return node
