"""Convert and inspect the config fragments that checkpoints store. No torch at import time."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

# Only training reads these keys, and several of them name files or URLs to open.
TRAINING_KEYS = {
    "init_cfg",
    "pretrained",
    "checkpoint_path",
    "pretrained_cfg",
    "pretrained_cfg_overlay",
    "sampler",
    "train_cfg",
    "batch_augments",
    "frozen",
}
# Each of these types equals another at inference, without the listed training arguments.
INFERENCE_EQUIVALENTS = {
    "SyncBN": ("BN", ()),
    "PolypDataPreProcessor": ("SegDataPreProcessor", ()),
    "DistillEncoderDecoder": ("EncoderDecoder", ("teacher", "student_augments")),
}
IMAGE_LOADERS = ("LoadImageFromFile", "LoadPolypImage", "LoadResizedPair")
MASK_LOADERS = ("LoadAnnotations", "LoadPolypMask")


def get_head_configs(model: Mapping, key: str = "decode_head") -> list:
    """Return the head configs under ``key`` of a segmentor config, always as a list."""
    heads = model.get(key) or []
    return list(heads) if isinstance(heads, list | tuple) else [heads]


def is_config_of_subclass(config: Mapping, base: type) -> bool:
    """Return whether ``config["type"]`` names a subclass of ``base`` in mmseg's ``MODELS``."""
    from mmseg.registry import MODELS

    type_name = to_builtin(config.get("type"))
    if not isinstance(type_name, str):
        return False
    cls = MODELS.module_dict.get(type_name)
    return isinstance(cls, type) and issubclass(cls, base)


def strip_training_keys(node: Any) -> Any:
    """Return a copy of a model config without the keys that only training reads."""
    if isinstance(node, list | tuple):
        return type(node)(strip_training_keys(item) for item in node)
    if not isinstance(node, Mapping):
        return node
    from mmseg_polyp.models.decode_heads.binary_head import BinaryHead, resolve_out_channels

    stripped = {
        key: strip_training_keys(value)
        for key, value in node.items()
        if key not in TRAINING_KEYS
        and not str(key).startswith("loss_")
        and (key, value) != ("_scope_", "mmseg")
    }
    if is_config_of_subclass(stripped, BinaryHead):
        # The default depends on the losses, which have just been removed.
        stripped["out_channels"] = resolve_out_channels(node)
    if str(stripped.get("type")) in INFERENCE_EQUIVALENTS:
        stripped["type"], training_arguments = INFERENCE_EQUIVALENTS[stripped["type"]]
        for name in training_arguments:
            stripped.pop(name, None)
    elif stripped.get("type") == "TIMMBackbone":
        # TIMMBackbone downloads its weights by default.
        stripped["pretrained"] = False
    return stripped


def to_builtin(node: Any) -> Any:
    """Copy nested containers into the built-in types that torch's weights-only loader accepts."""
    if isinstance(node, Mapping):
        return {key: to_builtin(value) for key, value in node.items()}
    if isinstance(node, list):
        return [to_builtin(item) for item in node]
    if isinstance(node, tuple):
        return tuple(to_builtin(item) for item in node)
    if isinstance(node, type):
        return node.__name__
    if callable(node):
        # A string keeps the checkpoint safe to load, and the allowlist rejects its dot.
        return f"{getattr(node, '__module__', '')}.{getattr(node, '__name__', 'function')}"
    if isinstance(node, np.ndarray | np.generic):
        return node.tolist()
    return node


def flatten_config(node: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield each leaf value with its dotted key, as ``merge_from_dict`` names it.

    A sequence is a leaf unless it contains a mapping. Tuples in leaves become lists.
    """
    if isinstance(node, Mapping):
        for key, value in node.items():
            yield from flatten_config(value, f"{prefix}{key}.")
    elif isinstance(node, list | tuple) and any(isinstance(item, Mapping) for item in node):
        for index, item in enumerate(node):
            yield from flatten_config(item, f"{prefix}{index}.")
    else:
        yield prefix.removesuffix("."), _convert_tuples_to_lists(node)


def _convert_tuples_to_lists(node: Any) -> Any:
    if isinstance(node, list | tuple):
        return [_convert_tuples_to_lists(item) for item in node]
    return node
