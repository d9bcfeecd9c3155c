"""Replace mmseg's loading transforms in a pipeline config.

A pipeline may name mmseg's loaders, and ``MMSegInferencer`` requires it to, but they misread the
images and masks of polyp datasets.
"""

from typing import Any

from mmseg_polyp.errors import ConfigError

LOADER_REPLACEMENTS = {"LoadImageFromFile": "LoadPolypImage", "LoadAnnotations": "LoadPolypMask"}
# imdecode_backend selects only the decoding library, so it is accepted and dropped.
ACCEPTED_OPTIONS = ("type", "to_float32", "imdecode_backend")
# The option values that the replacements implement without an argument.
IMPLICIT_OPTIONS = dict(color_type="color", ignore_empty=False, reduce_zero_label=False)


def replace_stock_loader(transform: Any) -> Any:
    """Return a transform config with mmseg's loaders replaced. The input is not modified.

    Args:
        transform: A transform config, or a list of them. The ``transforms`` of a wrapper such as
            ``TestTimeAug`` are processed recursively. A callable is returned unchanged.

    Raises:
        ConfigError: If a loader has an option that its replacement does not implement.
    """
    if isinstance(transform, list | tuple):
        return [replace_stock_loader(child) for child in transform]
    if not isinstance(transform, dict):
        return transform
    if "transforms" in transform:
        return dict(transform, transforms=replace_stock_loader(transform["transforms"]))
    if transform.get("type") not in LOADER_REPLACEMENTS:
        return transform
    for option, value in transform.items():
        if option in ACCEPTED_OPTIONS or value is None:
            continue
        if value != IMPLICIT_OPTIONS.get(option):
            raise ConfigError(
                f"PolypDataset does not support {transform['type']}({option}={value!r}): "
                "remove this option"
            )
    replacement = dict(type=LOADER_REPLACEMENTS[transform["type"]])
    if "to_float32" in transform:
        replacement["to_float32"] = transform["to_float32"]
    return replacement
