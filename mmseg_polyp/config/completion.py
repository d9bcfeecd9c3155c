"""Complete a config that was not written for mmseg_polyp, and log each key that this sets.

The bundled configs declare all of these settings. Completion is idempotent, so the config that a
run dumped trains as that run did.
"""

import inspect
from collections.abc import Iterator, Mapping
from typing import Any, Literal

import torch
from mmengine import Config, ConfigDict
from mmengine.device import get_device
from mmengine.registry import DefaultScope
from mmseg.registry import MODELS, OPTIMIZERS

from mmseg_polyp.checkpoint.config_utils import get_head_configs, strip_training_keys, to_builtin
from mmseg_polyp.checkpoint.metadata import ModelMetadata
from mmseg_polyp.checkpoint.preprocessing import Preprocessor
from mmseg_polyp.datasets.wrappers import is_polyp_dataset
from mmseg_polyp.errors import ConfigError, PolypError
from mmseg_polyp.evaluation.functional import ALL_METRICS, LOWER_IS_BETTER

from .accessors import get_dataset_configs, get_hook_configs, get_metric_configs
from .datasets import assign_unique_dataset_names
from .launch import warn_on_rank_zero
from .splits import add_val_split_dataloader
from .tta import (
    DEFAULT_TTA_MODEL,
    add_mask_loader,
    build_flip_transform,
    get_image_transforms,
    get_test_pipeline,
)

COMMON_HOOKS = dict(model_info="ModelInfoHook", dmr="DMRHook", masks="MaskHook")
TRAINING_HOOKS = dict(
    distill="DistillHook",
    train_step="TrainStepHook",
    seed="SeedHook",
    loss_guard="LossGuardHook",
    curves="CurvesHook",
    val_loss="ValLossHook",
    early_stopping_state="EarlyStoppingStateHook",
)


def complete_config(cfg: Config, mode: Literal["train", "test"], tta: bool = False) -> dict:
    """Set the keys that a run needs and ``cfg`` lacks, in place, and log each of them.

    Args:
        cfg: A config from :func:`load_config`.
        mode: The run that follows.
        tta: Also complete ``tta_model`` and ``tta_pipeline``.

    Returns:
        The new value of each changed key. A removed key maps to None.
    """
    required_keys = ["test_dataloader"]
    if mode == "train":
        required_keys = ["train_dataloader", "train_cfg", "optim_wrapper"]
    if not all(map(cfg.get, required_keys)):
        raise ConfigError(f"to {mode}, a config needs {', '.join(required_keys)}")
    original_settings = to_builtin(dict(cfg.items()))

    _complete_model(cfg)
    _add_hooks(cfg, COMMON_HOOKS)
    if mode == "train":
        _add_hooks(cfg, TRAINING_HOOKS)
        _complete_train_dataloader(cfg)
        _complete_optimizer(cfg)
        add_val_split_dataloader(cfg)
        _complete_evaluation_datasets(cfg, "val")
    else:
        _complete_evaluation_datasets(cfg, "test")
        _add_polyp_metric(cfg)
    for stage in ("val", "test"):
        _complete_evaluation(cfg, stage)
    if mode == "train":
        _complete_checkpoint_hook(cfg)
    if tta:
        _complete_tta(cfg)

    changes = dict(_iter_changes(original_settings, to_builtin(dict(cfg.items()))))
    for key, value in changes.items():
        warn_on_rank_zero(cfg, f"config: set {key} = {value!r}")
    return changes


def _iter_changes(before: Mapping, after: Mapping, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key in dict.fromkeys([*after, *before]):
        old_value: Any = before.get(key)
        new_value: Any = after.get(key)
        if old_value == new_value:
            continue
        are_mappings = isinstance(old_value, Mapping) and isinstance(new_value, Mapping)
        if are_mappings and old_value.get("type") == new_value.get("type"):
            yield from _iter_changes(old_value, new_value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", new_value


def _complete_model(cfg: Config) -> None:
    cfg.default_scope = cfg.get("default_scope") or "mmseg"
    cfg.model.test_cfg = cfg.model.get("test_cfg") or dict(mode="whole")
    for head in get_head_configs(cfg.model) + get_head_configs(cfg.model, "auxiliary_head"):
        is_multi_scale = to_builtin(head.get("type")) in ("PLDHead", "CMAHead")
        if is_multi_scale and isinstance(head.get("in_channels"), int):
            _select_all_feature_maps(cfg.model, head)


def _select_all_feature_maps(model: ConfigDict, head: ConfigDict) -> None:
    """Infer ``in_index`` and ``in_channels`` for a config whose head read one map, as PSPNet's."""
    features = torch.zeros(1, 3, 256, 256)
    with DefaultScope.overwrite_default_scope("mmseg"), torch.no_grad():
        for key in ("backbone", "neck"):
            if model.get(key):
                module = MODELS.build(strip_training_keys(to_builtin(model[key])))
                # Not chained: eval() of mmseg's ResNet returns None.
                module.eval()
                features = module(features)
    head.in_index = sorted(range(len(features)), key=lambda index: -features[index].shape[2])
    head.in_channels = [features[index].shape[1] for index in head.in_index]


def _add_hooks(cfg: Config, hook_types: Mapping[str, str]) -> None:
    cfg.default_hooks = cfg.get("default_hooks") or {}
    declared_types = {to_builtin(hook.get("type")) for hook in get_hook_configs(cfg)}
    for name, hook_type in hook_types.items():
        if hook_type not in declared_types:
            cfg.default_hooks.setdefault(name, dict(type=hook_type))


def _complete_train_dataloader(cfg: Config) -> None:
    """Seed each sample, with a sampler that suits an epoch-based or an iteration-based loop."""
    dataloader = cfg.train_dataloader
    dataloader.setdefault("collate_fn", dict(type="collate_in_blocks"))
    sampler = dataloader.get("sampler") or dict(type="DefaultSampler", shuffle=True)
    is_iteration_based = "max_iters" in cfg.train_cfg
    has_batch_sampler = bool(dataloader.get("batch_sampler"))

    wraps_default_sampler = sampler["type"] == "SeededSampler" and not sampler.get("sampler")
    if wraps_default_sampler or sampler["type"] == "DefaultSampler":
        shuffle = sampler.get("shuffle", True)
        if is_iteration_based:
            sampler = dict(type="InfiniteSampler", shuffle=shuffle)
        elif wraps_default_sampler and has_batch_sampler:
            # A batch sampler may interpret the indices, so they must not be (index, seed) pairs.
            sampler = dict(type="DefaultSampler", shuffle=shuffle)
    if sampler["type"] != "SeededSampler" and not has_batch_sampler:
        sampler = dict(type="SeededSampler", sampler=sampler)
    dataloader.sampler = sampler

    dataset = dataloader.dataset
    accepts_seeds = dataset.type == "SeededDataset" or is_polyp_dataset(dataset)
    if sampler["type"] == "SeededSampler" and not accepts_seeds:
        dataloader.dataset = dict(type="SeededDataset", dataset=dataset)
    if is_iteration_based:
        cfg.log_processor = dict(cfg.get("log_processor") or {}, by_epoch=False)


def _complete_optimizer(cfg: Config) -> None:
    """Use the fused AdamW kernel, and remove ``fused`` where it is unsupported."""
    optimizer = cfg.optim_wrapper.get("optimizer", {})
    if get_device() not in ("cpu", "cuda"):
        optimizer.pop("fused", None)
    elif optimizer.get("type") == "AdamW":
        optimizer.setdefault("fused", True)
    elif "fused" in optimizer and isinstance(optimizer.get("type"), str):
        # A child config that changes the optimizer's type inherits this key.
        optimizer_class = OPTIMIZERS.get(optimizer["type"])
        if optimizer_class and "fused" not in inspect.signature(optimizer_class).parameters:
            del optimizer["fused"]


def _complete_checkpoint_hook(cfg: Config) -> None:
    """Save atomically, and in the loop's own unit: mmengine would repeat an interrupted epoch."""
    cfg.default_hooks.setdefault("checkpoint", dict(type="CheckpointHook", interval=1))
    hook = cfg.default_hooks.checkpoint
    if not hook:
        return
    if "file_client_args" not in hook:
        hook.setdefault("backend_args", dict(backend="atomic"))
    by_epoch = "max_iters" not in cfg.train_cfg
    if hook.get("by_epoch", True) != by_epoch:
        hook.by_epoch = by_epoch
        if by_epoch:
            hook.interval = 1
        elif hook.get("interval") == 1:
            hook.interval = cfg.train_cfg.get("val_interval", 1000)
    if hook.get("save_best") and get_metric_configs(cfg, "val", "PolypMetric"):
        greater_keys = [name for name in ALL_METRICS if name not in LOWER_IS_BETTER]
        hook.setdefault("greater_keys", [*greater_keys, "mDice", "mIoU", "Acc", "mFscore"])
        hook.setdefault("less_keys", [*LOWER_IS_BETTER, "loss"])


def _complete_evaluation_datasets(cfg: Config, stage: str) -> None:
    datasets = list(filter(is_polyp_dataset, get_dataset_configs(cfg, stage)))
    for dataset in datasets:
        dataset.test_mode = True
        # With test_mode, the dataset's own default is the test split.
        if stage == "val" and not dataset.get("split"):
            dataset.split = "val"
    assign_unique_dataset_names(datasets)


def _add_polyp_metric(cfg: Config) -> None:
    """Add ``PolypMetric`` to mmseg's metrics, so that any config writes comparable results."""
    has_polyp_data = all(map(is_polyp_dataset, get_dataset_configs(cfg, "test")))
    is_binary = get_head_configs(cfg.model)[-1].get("num_classes", 2) <= 2
    if has_polyp_data and is_binary and not get_metric_configs(cfg, "test", "PolypMetric"):
        cfg.test_evaluator = [*get_metric_configs(cfg, "test"), dict(type="PolypMetric")]


def _complete_evaluation(cfg: Config, stage: str) -> None:
    """Make the loop, the data loader and the metrics of ``stage`` consistent."""
    dataloader = cfg.get(f"{stage}_dataloader")
    if not dataloader:
        # mmseg's schedules declare both loops, and Runner rejects a loop that has no data.
        cfg[f"{stage}_cfg"] = cfg[f"{stage}_evaluator"] = None
        return
    cfg[f"{stage}_cfg"] = cfg.get(f"{stage}_cfg") or dict(type=f"{stage.title()}Loop")
    cfg[f"{stage}_evaluator"] = cfg.get(f"{stage}_evaluator") or dict(type="PolypMetric")
    # PolypMetric reads the masks itself, and mmseg's metrics do not.
    if any(metric["type"] != "PolypMetric" for metric in get_metric_configs(cfg, stage)):
        for dataset in filter(is_polyp_dataset, get_dataset_configs(cfg, stage)):
            dataset.pipeline = add_mask_loader(dataset.pipeline)
    # mmseg cannot batch frames of different sizes.
    if dataloader.get("batch_size", 1) > 1 and _has_variable_input_size(cfg):
        dataloader.batch_size = 1


def _has_variable_input_size(cfg: Config) -> bool:
    try:
        return Preprocessor(ModelMetadata.from_config(cfg).pipeline).fixed_size is None
    except PolypError:
        return False


def _complete_tta(cfg: Config) -> None:
    cfg.tta_model = cfg.get("tta_model") or DEFAULT_TTA_MODEL
    # mmseg's default_runtime.py declares SegTTAModel, which is wrong for one logit, and does not
    # merge the logits that PolypMetric reads.
    has_one_logit = ModelMetadata.from_config(cfg).head_config.get("out_channels") == 1
    is_incorrect = has_one_logit or get_metric_configs(cfg, "test", "PolypMetric")
    is_overridden = "tta_model.type" in cfg.get("overridden", ())
    if cfg.tta_model.type == "SegTTAModel" and is_incorrect and not is_overridden:
        cfg.tta_model.type = "PolypTTAModel"

    test_pipeline = get_test_pipeline(cfg)
    if not cfg.get("tta_pipeline"):
        flip_transform = build_flip_transform(test_pipeline[-1])
        cfg.tta_pipeline = [*get_image_transforms(test_pipeline), flip_transform]
    # Multi-scale pipelines usually keep the aspect ratio, so their sizes vary between images.
    if _resizes_in_tta(cfg.tta_pipeline):
        cfg.test_dataloader.batch_size = 1


def _resizes_in_tta(tta_pipeline: list[dict]) -> bool:
    alternatives = tta_pipeline[-1].get("transforms", ())
    return any("Resize" in str(transform["type"]) for group in alternatives for transform in group)
