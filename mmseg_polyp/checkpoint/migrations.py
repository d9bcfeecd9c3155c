"""Every migration of checkpoints and stored configs. Files are never rewritten.

torch is imported only by the functions that rearrange tensors.
"""

import ast
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from mmseg_polyp.errors import CheckpointError, ConfigError

from .config_utils import get_head_configs
from .constants import METADATA_KEY

if TYPE_CHECKING:
    from mmengine import Config
    from torch import nn
    from torch.optim import Optimizer

# Format 1 stored only the text of its config, and the other sections of our configs have changed.
FORMAT_1_SECTIONS = ("train_dataloader", "train_cfg", "optim_wrapper", "param_scheduler")
FORMAT_1_COMPARABLE_PREFIXES = (
    "train_cfg",
    "optim_wrapper",
    "param_scheduler",
    "train_dataloader.batch",
)

BACKBONE_PREFIX = "backbone.network."
# Maps transformers' DINOv2 keys, from before and after its version 5.18, to timm's.
DINOV2_KEY_RULES = (
    (r"^embeddings\.position_embeddings", "pos_embed"),
    (r"^embeddings\.patch_embeddings\.projection", "patch_embed.proj"),
    (r"^embeddings\.", ""),
    (r"^layernorm", "norm"),
    (r"^encoder\.layer\.", "blocks."),
    (r"attention\.(attention\.(query|key|value)|[qkv]_proj)", "attn.qkv"),
    (r"attention\.(output\.dense|o_proj)", "attn.proj"),
    (r"layer_scale(\d)\.lambda1", r"ls\1.gamma"),
)
DINOV2_VARIANTS = {384: "small", 768: "base", 1024: "large"}
# The (embed_dim, depth, num_heads) of those variants.
DINOV2_ARCHITECTURES = ((384, 12, 6), (768, 12, 12), (1024, 24, 16))
# Under this key, a migrated checkpoint maps each weight to its indices in the old state dict.
SOURCE_INDICES_KEY = "dinov2_sources"

GroupKey = tuple[str, str]


def migrate_checkpoint(checkpoint: dict) -> None:
    """Migrate a checkpoint of format 1 to format 2, in place. Any other is not changed.

    Format 3 only adds optional keys, so format 2 needs no migration.
    """
    record = checkpoint.get("meta", {}).get(METADATA_KEY, {})
    if record.get("format_version") != 1:
        return
    model, size = record["model"], record["size"]
    # Format 1 thresholded at 0.5, whatever the head's config said.
    get_head_configs(model)[-1]["threshold"] = 0.5
    if _is_transformers_dinov2(model["backbone"]):
        model["backbone"] = _convert_dinov2_config(model["backbone"])
        _convert_dinov2_weights(checkpoint, max(model["backbone"]["out_indices"]))
    checkpoint["meta"][METADATA_KEY] = {
        "format_version": 2,
        "model": model,
        "pipeline": [dict(type="SmoothResize", size=tuple(size))] if size else None,
        "channels_last": True,
        "origin": {"format_version": 1},
    }


def migrate_config(cfg: Config) -> None:
    """Migrate the config that a run of format 1 saved, and resumes with, in place."""
    if _is_transformers_dinov2(cfg.model.get("backbone", {})):
        cfg.model.backbone = _convert_dinov2_config(cfg.model.backbone)


def migrate_test_pipeline(
    stored_transforms: Sequence[dict],
    config_transforms: Sequence[dict] | None,
    source_format_version: int | None,
) -> list[dict]:
    """Return the transforms with which to test a checkpoint.

    Format 1 stored only the input size, so its other transforms come from the config.

    Args:
        stored_transforms: The pipeline in the checkpoint's metadata.
        config_transforms: The pipeline in the config's metadata.
        source_format_version: That attribute of the checkpoint's provenance.
    """
    config_transforms = config_transforms or ()
    has_resize = any(transform["type"] == "SmoothResize" for transform in config_transforms)
    if source_format_version != 1 or not has_resize:
        return list(stored_transforms)
    return [
        stored_transforms[0] if transform["type"] == "SmoothResize" else transform
        for transform in config_transforms
    ]


def convert_dataloader_to_format_2(dataloader: Mapping) -> dict:
    """Spell a ``train_dataloader`` config as the training config of format 2 stores it.

    Format 2 has a ``SeededDataset`` under every ``SeededSampler`` and states the sampler's
    arguments, which a config may omit. One spelling keeps the hash in results stable.
    """
    dataloader = dict(dataloader)
    if dataloader.get("collate_fn") == dict(type="collate_in_blocks"):
        # It produces the same batches as mmengine's default.
        del dataloader["collate_fn"]
    sampler = dict(dataloader.get("sampler") or {})
    if sampler.get("type") != "SeededSampler":
        return dataloader
    inner_sampler = dict(sampler.get("sampler") or dict(type="DefaultSampler", shuffle=True))
    shuffle = sampler.pop("shuffle", None)
    if shuffle is not None:
        inner_sampler["shuffle"] = shuffle
    sampler["sampler"] = inner_sampler
    sampler["batch_size"] = 1 if dataloader.get("drop_last") else dataloader.get("batch_size", 1)
    dataloader["sampler"] = sampler
    dataset = dataloader.get("dataset")
    if dataset and dataset.get("type") != "SeededDataset":
        dataloader["dataset"] = dict(type="SeededDataset", dataset=dataset)
    return dataloader


def normalize_training_config(training_config: Mapping[str, Any]) -> dict[str, Any]:
    """Remove the differences in spelling from a flat training config, for comparison.

    Without the ``SeededDataset`` level, the keys are also those that a user's config has.
    """
    settings = dict(training_config)
    inner_sampler_type = settings.get("train_dataloader.sampler.sampler.type")
    if inner_sampler_type in ("DefaultSampler", "InfiniteSampler"):
        settings.setdefault("train_dataloader.sampler.sampler.shuffle", True)
    if settings.get("train_dataloader.dataset.type") != "SeededDataset":
        return settings
    del settings["train_dataloader.dataset.type"]
    return {
        key.replace("train_dataloader.dataset.dataset.", "train_dataloader.dataset.", 1): value
        for key, value in settings.items()
    }


def parse_format_1_config(text: str) -> dict:
    """Parse the ``FORMAT_1_SECTIONS`` of a config that mmengine dumped, without executing it."""
    sections = {}
    try:
        for statement in ast.parse(text).body:
            if not isinstance(statement, ast.Assign):
                continue
            name = ast.unparse(statement.targets[0])
            if name in FORMAT_1_SECTIONS:
                sections[name] = _evaluate_literal(statement.value)
    except (SyntaxError, ValueError) as error:
        raise CheckpointError(
            "the config in the checkpoint cannot be parsed: use load_from instead of resuming"
        ) from error
    return sections


def migrate_optimizer(checkpoint: dict, model: nn.Module, optimizer: Optimizer) -> None:
    """Rearrange the optimizer and scheduler states of a migrated DINOv2 run, in place.

    A checkpoint indexes its parameters without naming them. But they are in state-dict order,
    within groups that their learning rate and weight decay identify.

    Args:
        checkpoint: A checkpoint that has passed through :func:`migrate_checkpoint`.
        model: The segmentor, with timm's parameter layout.
        optimizer: The optimizer that is about to load the state.
    """
    source_indices = checkpoint.get(SOURCE_INDICES_KEY)
    if not source_indices or "optimizer" not in checkpoint:
        return
    stored = checkpoint["optimizer"]
    stored_groups = stored["param_groups"]
    indices_by_parameter = {
        parameter: source_indices[name]
        for name, parameter in model.named_parameters()
        if parameter.requires_grad
    }
    parameters = set(model.parameters())
    groups = [
        group for group in optimizer.param_groups if not parameters.isdisjoint(group["params"])
    ]
    states_by_index = _match_optimizer_states(stored, groups, indices_by_parameter)
    group_index_by_key = {_get_group_key(group): i for i, group in enumerate(stored_groups)}
    group_order = [group_index_by_key[_get_group_key(group)] for group in groups]
    packed_groups = optimizer.state_dict()["param_groups"]

    stored["state"], stored["param_groups"] = {}, []
    for group, packed_group, group_index in zip(groups, packed_groups, group_order, strict=False):
        parameter_ids = packed_group["params"]
        stored["param_groups"].append(stored_groups[group_index] | dict(params=parameter_ids))
        for parameter, parameter_id in zip(group["params"], parameter_ids, strict=True):
            if parameter.requires_grad:
                states = [states_by_index[index] for index in indices_by_parameter[parameter]]
                stored["state"][parameter_id] = _concat_optimizer_states(states)
    for scheduler in checkpoint.get("param_schedulers", ()):
        for key in ("base_values", "_last_value"):
            values = scheduler[key]
            # mmengine appends a value for the base learning rate, after those of the groups.
            scheduler[key] = [values[i] for i in group_order] + values[len(stored_groups) :]


def _match_optimizer_states(
    stored: Mapping, groups: Sequence[Mapping], indices_by_parameter: Mapping[Any, list[int]]
) -> dict[int, dict]:
    """Map the old state-dict index of each trained weight to its stored optimizer state."""
    states_by_key: dict[GroupKey, list[dict]] = {}
    for group in stored["param_groups"]:
        states = [stored["state"][index] for index in group["params"] if index in stored["state"]]
        states_by_key.setdefault(_get_group_key(group), []).extend(states)
    indices_by_key: dict[GroupKey, list[int]] = {}
    for group in groups:
        indices = indices_by_key.setdefault(_get_group_key(group), [])
        for parameter in group["params"]:
            indices.extend(indices_by_parameter.get(parameter, ()))
    states_by_index: dict[int, dict] = {}
    for key, indices in indices_by_key.items():
        if key not in states_by_key or len(states_by_key[key]) != len(indices):
            raise CheckpointError(
                "the checkpoint's optimizer has other parameters or learning rates than the config"
            )
        states_by_index.update(zip(sorted(indices), states_by_key[key], strict=True))
    return states_by_index


def _get_group_key(group: Mapping) -> GroupKey:
    """Identify a parameter group by its initial learning rate and its weight decay."""
    return f"{group.get('initial_lr', group['lr']):.6g}", f"{group.get('weight_decay', 0):.6g}"


def _concat_optimizer_states(states: list[dict]) -> dict:
    import torch

    merged = dict(states[0])
    for name, value in states[0].items():
        if isinstance(value, torch.Tensor) and value.ndim > 0:
            merged[name] = torch.cat([state[name] for state in states])
    return merged


def _is_transformers_dinov2(backbone: Mapping) -> bool:
    return backbone.get("type") == "TransformersEncoder" and backbone.get("family") == "dinov2"


def _convert_dinov2_config(source: Mapping) -> dict:
    """Return the ``TimmEncoder`` config of the same network. The defaults are transformers'."""
    if min(source["out_indices"]) < 1 or source.get("use_swiglu_ffn"):
        raise ConfigError(
            f"timm has no DINOv2 with out_indices={source['out_indices']} and "
            f"use_swiglu_ffn={source.get('use_swiglu_ffn', False)}"
        )
    embed_dim = source.get("hidden_size", 768)
    depth = source.get("num_hidden_layers", 12)
    num_heads = source.get("num_attention_heads", 12)
    name = f"vit_{DINOV2_VARIANTS.get(embed_dim, 'small')}_patch14_dinov2"
    config = dict(
        type="TimmEncoder",
        name=name,
        img_size=source.get("image_size", 224),
        dynamic_img_size=True,
        out_indices=tuple(index - 1 for index in source["out_indices"]),
        final_norm=True,
    )
    if (embed_dim, depth, num_heads) not in DINOV2_ARCHITECTURES:
        config.update(embed_dim=embed_dim, depth=depth, num_heads=num_heads)
    for key in ("mlp_ratio", "qkv_bias", "drop_path_rate"):
        if key in source:
            config[key] = source[key]
    if source.get("patch_size", 14) != 14:
        config["patch_size"] = source["patch_size"]
    if "frozen" in source:
        frozen_prefixes = []
        for prefix in source["frozen"]:
            if prefix == "embeddings":
                frozen_prefixes += ["cls_token", "pos_embed", "patch_embed"]
            else:
                frozen_prefixes.append(_convert_dinov2_key(prefix))
        config["frozen"] = frozen_prefixes
    if source.get("init_cfg"):
        config["init_cfg"] = dict(type="BackboneWeights", checkpoint=f"timm/{name}.lvd142m")
    return config


def _convert_dinov2_weights(checkpoint: dict, last_block_index: int) -> None:
    """Rename the weights in place, and record the old state-dict indices of each."""
    import torch

    for section in {"state_dict", "ema_state_dict"} & checkpoint.keys():
        tensors_by_key, indices_by_key = defaultdict(list), defaultdict(list)
        for index, (key, tensor) in enumerate(checkpoint[section].items()):
            outer_key, prefix, inner_key = key.partition(BACKBONE_PREFIX)
            new_key = outer_key + prefix + _convert_dinov2_key(inner_key)
            block = re.match(r"encoder\.layer\.(\d+)", inner_key)
            # The mask token and the blocks after the last output are unused.
            if new_key.endswith("mask_token") or (block and int(block[1]) > last_block_index):
                continue
            # Query, key and value are stored in that order, and timm concatenates them.
            tensors_by_key[new_key].append(tensor)
            indices_by_key[new_key].append(index)
        checkpoint[section] = {
            key: torch.cat(tensors) if len(tensors) > 1 else tensors[0]
            for key, tensors in tensors_by_key.items()
        }
        if section == "state_dict":
            checkpoint[SOURCE_INDICES_KEY] = dict(indices_by_key)


def _convert_dinov2_key(key: str) -> str:
    for pattern, replacement in DINOV2_KEY_RULES:
        key = re.sub(pattern, replacement, key)
    return key


def _evaluate_literal(node: ast.expr) -> Any:
    """Evaluate a literal that may contain ``dict(...)`` calls. Tuples become lists."""
    if isinstance(node, ast.Call):
        if node.keywords:
            return {keyword.arg: _evaluate_literal(keyword.value) for keyword in node.keywords}
        return _evaluate_literal(node.args[0]) if node.args else {}
    if isinstance(node, ast.Dict):
        items = zip(node.keys, node.values, strict=True)
        return {_evaluate_literal(key): _evaluate_literal(value) for key, value in items if key}
    if isinstance(node, ast.List | ast.Tuple):
        return [_evaluate_literal(element) for element in node.elts]
    return ast.literal_eval(node)
