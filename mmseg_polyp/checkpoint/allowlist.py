"""Build the config in an untrusted file without executing code that the file chooses.

mmengine's registries import any name that they do not know, and layers look up more than their
``type`` there, such as a ``padding_mode`` or a ``norm_layer``. So every string is checked.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import timm
from mmengine import Registry
from mmseg.registry import MODELS

from mmseg_polyp.models.backbones.transformers_encoder import MODEL_CLASS_NAMES

# Outside ALLOWED_PREFIXES, components of these libraries may open files or import by name.
RESTRICTED_LIBRARIES = ("mmseg.", "mmcv.", "mmengine.", "mmpretrain.", "mmdet.")
ALLOWED_PREFIXES = (
    "mmseg.models.backbones",
    "mmseg.models.necks",
    "mmseg.models.decode_heads",
    "mmseg.models.segmentors.encoder_decoder",
    "mmseg.models.segmentors.cascade_encoder_decoder",
    "mmseg.models.data_preprocessor",
    "mmseg.models.utils",
    "mmseg.datasets.transforms.transforms",
    "mmcv.cnn.bricks",
    "mmcv.transforms.processing",
    "mmpretrain.models.backbones",
    "mmpretrain.models.utils.norm",
)
DENIED_PREFIXES = (
    "mmseg.models.backbones.vpd",
    "mmseg.datasets.transforms.transforms.Albu",
    "mmpretrain.models.backbones.timm_backbone",
)
# Maps each backbone that wraps a model library to the argument that names its architecture.
ARCHITECTURE_KEYS = dict(
    TimmEncoder="name", TIMMBackbone="model_name", TransformersEncoder="family"
)


@contextmanager
def guard_imports(config: Any, registry: Registry = MODELS) -> Iterator[None]:
    """Check ``config`` as :func:`require_allowlisted` does, and block the import of its strings."""
    blocker = _ImportBlocker(set(_iter_unregistered_strings(config, registry)))
    sys.meta_path.insert(0, blocker)
    try:
        yield
    finally:
        sys.meta_path.remove(blocker)


def require_allowlisted(config: Any, registry: Registry = MODELS) -> None:
    """Raise ValueError unless ``config`` names only safe components that are in ``registry``."""
    list(_iter_unregistered_strings(config, registry))


class _ImportBlocker:
    """A meta path finder that raises ImportError for each of ``blocked_names``."""

    def __init__(self, blocked_names: set[str]):
        self.blocked_names = blocked_names

    def find_spec(self, name: str, *args: Any) -> None:
        if name in self.blocked_names:
            raise ImportError(f"a model file may not import {name}")


def _iter_unregistered_strings(node: Any, registry: Registry) -> Iterator[str]:
    """Yield the strings that name no component, such as ``"bilinear"``. Raise for unsafe values."""
    if isinstance(node, str):
        if node and not _is_registered(node, registry):
            if "." in node or "/" in node:
                raise ValueError(f"{node!r} could name a module to import or a file to open")
            yield node
    elif isinstance(node, dict):
        arguments = dict(node)
        if "_scope_" in arguments:
            raise ValueError(f"_scope_={arguments['_scope_']!r} names a package to import")
        if "type" in arguments:
            type_name = arguments.pop("type")
            if not _is_registered(type_name, registry):
                raise ValueError(
                    f"{type_name!r} is not registered. If it is a custom component, import its "
                    "module first (on the command line, with --import)"
                )
            if type_name in ARCHITECTURE_KEYS:
                _check_architecture(arguments.pop(ARCHITECTURE_KEYS[type_name]))
        yield from _iter_unregistered_strings(list(arguments.values()), registry)
    elif isinstance(node, list | tuple | set):
        for child in node:
            yield from _iter_unregistered_strings(child, registry)
    elif callable(node):
        raise ValueError(f"{node!r} is a callable, not a setting")


def _is_registered(name: str, registry: Registry) -> bool:
    """Return whether ``name`` is registered. Raise ValueError if it is, but is unsafe to build."""
    if name.startswith("mmpretrain.") and registry is MODELS:
        import_module("mmpretrain.models")
        registry = import_module("mmpretrain.registry").MODELS
        name = name.removeprefix("mmpretrain.")
    name = name.removeprefix("mmseg.")
    component = registry.module_dict.get(name) or registry.parent.module_dict.get(name)
    if component is None:
        return False
    qualified_name = f"{component.__module__}.{name}"
    is_restricted = qualified_name.startswith(RESTRICTED_LIBRARIES)
    is_allowed = qualified_name.startswith(ALLOWED_PREFIXES)
    if qualified_name.startswith(DENIED_PREFIXES) or (is_restricted and not is_allowed):
        raise ValueError(f"building {name} could execute code or open files")
    return True


def _check_architecture(name: str) -> None:
    # timm would download a name such as "hf-hub:...".
    if name not in MODEL_CLASS_NAMES and name.partition(".")[0] not in timm.list_models():
        raise ValueError(f"{name!r} is not a known architecture")
