"""Derive validation and cross-validation datasets from a config, and keep its patients apart."""

import copy
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import fields

from mmengine import Config, ConfigDict

from mmseg_polyp.checkpoint.provenance import Provenance
from mmseg_polyp.data_index.grouping import find_groups
from mmseg_polyp.data_index.leakage import require_disjoint_patients
from mmseg_polyp.data_index.selection import AUTOMATIC_GROUPS, FrameSelection
from mmseg_polyp.data_index.splits import (
    compute_hash_fraction,
    compute_hash_range,
    encode_groups,
    partition_by_hash_range,
)
from mmseg_polyp.datasets.wrappers import is_polyp_dataset
from mmseg_polyp.errors import ConfigError, DatasetError

from .accessors import STAGES, get_dataset_configs
from .datasets import get_available_splits, select_frames

SELECTION_KEYS = [field.name for field in fields(FrameSelection) if field.name != "test_mode"]


def add_val_split_dataloader(cfg: Config) -> None:
    """Validate on the training data's ``val`` split, if it has one and no loader is set."""
    if cfg.get("val_dataloader") or not _has_polyp_test_dataset(cfg):
        return
    selections = [
        _get_selection(dataset) | dict(split="val", cut=(0, 1))
        for dataset in filter(is_polyp_dataset, get_dataset_configs(cfg, "train"))
        if not dataset.get("ann_file", "").lower().endswith(".txt")
        and "val" in get_available_splits(dataset)
    ]
    if selections:
        _set_val_dataloader(cfg, selections)


def hold_out_validation(cfg: Config, fraction: float) -> None:
    """Move ``fraction`` of the training patients to a ``val_dataloader``, in place."""
    if not 0 < fraction < 1:
        raise ConfigError(f"the validation fraction must be between 0 and 1, got {fraction}")
    _set_val_dataloader(cfg, _hold_out_patients(cfg, (1 - fraction, 1)))


def select_fold(cfg: Config, fold: int, fold_count: int) -> None:
    """Test on one of ``fold_count`` parts of the training patients, and train on the others.

    Args:
        cfg: Modified in place.
        fold: The part to test on, from 1 to ``fold_count``.
        fold_count: At least 2.
    """
    if fold_count < 2 or not 1 <= fold <= fold_count:
        raise ConfigError(f"there is no fold {fold} of {fold_count}")
    selections = _hold_out_patients(cfg, ((fold - 1) / fold_count, fold / fold_count))
    cfg.test_dataloader.dataset = _build_evaluation_dataset(cfg, selections)
    cfg.fold = f"{fold}/{fold_count}"


def restore_groups(cfg: Config, checkpoint: Mapping) -> None:
    """Split the data as the run that wrote ``checkpoint`` did, if that run held out any of it.

    Call this before :func:`select_fold`, :func:`hold_out_validation` and :func:`separate_patients`.
    A run that records no groups was split by patient and by image name alone.
    """
    training_config = Provenance.from_checkpoint(checkpoint).training_config
    options = {
        key.rpartition(".")[2]: value
        for key, value in (training_config or {}).items()
        if key.startswith("train_dataloader.")
    }
    is_unrecorded_run = not training_config and "message_hub" in checkpoint
    if is_unrecorded_run or options.keys() & {"groups", "held_out", "cut"}:
        for dataset in _get_polyp_datasets(cfg, STAGES):
            dataset.groups = options.get("groups")


def separate_patients(cfg: Config, stage: str) -> None:
    """Group related images for the datasets with a ``cut``, and reject a patient in two stages.

    Args:
        cfg: Modified in place.
        stage: ``"train"`` or ``"test"``: the run that is about to start.
    """
    _assign_groups(cfg, ())
    selections = {
        name: [FrameSelection.from_options(dataset) for dataset in _get_polyp_datasets(cfg, [name])]
        for name in STAGES
    }
    require_disjoint_patients(selections, stage)


def _assign_groups(cfg: Config, held_out_datasets: Sequence[ConfigDict]) -> None:
    """Record the related images of ``held_out_datasets`` and of the datasets with a ``cut``.

    Every dataset receives the same ``groups``, since related images may be in several. A config
    that already has that key or ``held_out`` is a stored split, and is left as it is.
    """
    datasets = _get_polyp_datasets(cfg, STAGES)
    for dataset in datasets:
        if dataset.get("groups") == AUTOMATIC_GROUPS:
            del dataset["groups"]
    if any("groups" in dataset or dataset.get("held_out") for dataset in datasets):
        return
    cut_datasets = [
        dataset
        for dataset in datasets
        if tuple(dataset.get("cut", (0, 1))) != (0, 1) and not dataset.get("cut_frames")
    ]
    frames = {}
    for dataset in [*held_out_datasets, *cut_datasets]:
        # The run validates the datasets that it needs.
        with suppress(DatasetError):
            for frame in select_frames(ConfigDict(dataset, cut=(0, 1))):
                frames[frame.image_path, frame.patient, frame.name] = frame
    if frames:
        groups = encode_groups(find_groups(list(frames.values())))
        for dataset in datasets:
            # Checkpoints omit None, so an ungrouped run compares equal to one of an older release.
            dataset.groups = groups or None


def _get_polyp_datasets(cfg: Config, stages: Sequence[str]) -> list[ConfigDict]:
    datasets = (dataset for stage in stages for dataset in get_dataset_configs(cfg, stage))
    return list(filter(is_polyp_dataset, datasets))


def _hold_out_patients(cfg: Config, fractions: tuple[float, float]) -> list[dict]:
    """Exclude a range of patients from each training dataset, and return their selections."""
    datasets = get_dataset_configs(cfg, "train")
    if not datasets or not all(map(is_polyp_dataset, datasets)) or not _has_polyp_test_dataset(cfg):
        raise ConfigError("only PolypDataset and SUNSEGDataset can be split by patient")
    if any(dataset.get("held_out") for dataset in datasets):
        raise ConfigError(
            "the training data can be split only once: drop val_fraction (--val-fraction)"
        )
    seeds = {dataset.get("cut_seed", 0) for dataset in datasets}
    if len(seeds) > 1:
        raise ConfigError(f"datasets that are split together need one cut_seed, got {seeds}")
    seed = seeds.pop()

    _assign_groups(cfg, datasets)
    frames_by_dataset = [select_frames(dataset) for dataset in datasets]
    # One range for all datasets, since a patient may be in several.
    all_frames = [frame for frames in frames_by_dataset for frame in frames]
    hash_range = compute_hash_range(all_frames, fractions, seed)
    selections = []
    for dataset, frames in zip(datasets, frames_by_dataset, strict=True):
        held_out_frames, _ = partition_by_hash_range(frames, hash_range, seed)
        if held_out_frames:
            dataset.held_out = hash_range
        if any(frame.mask or frame.error for frame in held_out_frames):
            selections.append(dict(split="train") | _get_selection(dataset))
    if not selections:
        patient_count = len({compute_hash_fraction(frame, seed) for frame in all_frames})
        raise DatasetError(
            f"there are too few patients, {patient_count}, to hold out a fraction of "
            f"{fractions[1] - fractions[0]:g}. Images that are related by name or content count as "
            "one patient, unless a manifest states their patients"
        )
    return selections


def _has_polyp_test_dataset(cfg: Config) -> bool:
    datasets = get_dataset_configs(cfg, "test")
    return bool(datasets) and is_polyp_dataset(datasets[0])


def _get_selection(dataset: ConfigDict) -> dict:
    return {
        key: dataset[key] for key in SELECTION_KEYS if dataset.get(key) and key != "use_unmasked"
    }


def _build_evaluation_dataset(cfg: Config, selections: list[dict]) -> ConfigDict:
    """Build a config that reads ``selections`` with the type and pipeline of the test dataset."""
    test_dataset = get_dataset_configs(cfg, "test")[0]
    template = {key: value for key, value in test_dataset.items() if key not in SELECTION_KEYS}
    template["test_mode"] = True
    datasets = []
    for selection in selections:
        dataset = copy.deepcopy(template) | selection
        # A dataset that training lists twice, for example with two pipelines, is scored once.
        if dataset not in datasets:
            datasets.append(dataset)
    if len(datasets) == 1:
        return ConfigDict(datasets[0])
    return ConfigDict(type="ConcatDataset", datasets=datasets)


def _set_val_dataloader(cfg: Config, selections: list[dict]) -> None:
    cfg.val_dataloader = copy.deepcopy(cfg.test_dataloader)
    cfg.val_dataloader.dataset = _build_evaluation_dataset(cfg, selections)
    cfg.val_evaluator = cfg.get("val_evaluator") or copy.deepcopy(cfg.get("test_evaluator"))
    cfg.val_cfg = cfg.get("val_cfg") or dict(type="ValLoop")
