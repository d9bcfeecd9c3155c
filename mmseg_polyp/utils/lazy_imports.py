"""Lazy package exports, so that importing a package does not import torch."""

from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any


def create_lazy_getattr(package: str, exports: Mapping[str, str]) -> Callable[[str], Any]:
    """Create a module-level ``__getattr__`` that imports each export on first access.

    Args:
        package: The ``__name__`` of the package.
        exports: Maps each exported name to the relative name of the module that defines it.
    """

    def get_export(name: str) -> Any:
        if name not in exports:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(import_module(exports[name], package), name)

    return get_export
