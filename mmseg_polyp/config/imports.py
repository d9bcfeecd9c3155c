"""Import the user's modules, which register custom components."""

import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from mmseg_polyp.errors import ConfigError


def add_import_directory(directory: Path) -> None:
    """Append ``directory`` to ``sys.path``. It stays there for the data loader's workers."""
    if str(directory.absolute()) not in sys.path:
        sys.path.append(str(directory.absolute()))


def import_modules(names: Sequence[str]) -> None:
    """Import each of ``names``: a ``.py`` file, or a module that may be in the cwd."""
    for name in names:
        from mmseg_polyp import plugin  # noqa: F401

        if name.endswith(".py"):
            directory, module_name = Path(name).parent, Path(name).stem
        else:
            directory, module_name = Path.cwd(), name
        add_import_directory(directory)
        try:
            import_module(module_name)
        except ImportError as error:
            raise ConfigError(f"cannot import {name}: {error}") from error
