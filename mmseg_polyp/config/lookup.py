"""Find config files by name, without importing torch or OpenMMLab."""

import difflib
from importlib.util import find_spec
from pathlib import Path

from mmseg_polyp.errors import ConfigError

PACKAGE_PREFIXES = ("mmseg::", "mmseg_polyp::")
CONFIG_SUFFIXES = (".py", ".json", ".yaml", ".yml")


def get_configs_directory() -> Path:
    """Return the directory of the bundled configs. In a checkout it is next to the package."""
    module_spec = find_spec("mmseg_polyp.configs")
    if module_spec:
        return Path(str(module_spec.origin)).parent
    return Path(__file__).parents[2] / "configs"


def list_bundled_configs() -> dict[str, Path]:
    """Map the name of each bundled config to its path."""
    return {path.stem: path for path in sorted(get_configs_directory().glob("[!_]*/**/[!_]*.py"))}


def find_config(config: str | Path) -> Path:
    """Resolve ``config`` to a file.

    Args:
        config: A path, the name of a bundled config, ``mmseg::NAME`` or ``mmseg_polyp::NAME``.
    """
    if str(config).startswith(PACKAGE_PREFIXES):
        return find_package_config(str(config))
    path = Path(config)
    if path.is_file():
        return path
    bundled_configs = list_bundled_configs()
    name = path.name.removesuffix(".py")
    if len(path.parts) == 1 and name in bundled_configs:
        return bundled_configs[name]
    matches = difflib.get_close_matches(name, bundled_configs, n=1, cutoff=0.5)
    hint = f"did you mean {matches[0]}?" if matches else "mmseg-polyp configs lists them"
    raise ConfigError(f"{config} is neither a file nor a bundled config; {hint}")


def find_package_config(reference: str) -> Path:
    """Resolve ``PACKAGE::NAME``, where ``NAME`` is a relative path or only a file name."""
    package, _, name = reference.partition("::")
    if package == "mmseg":
        root = Path(str(find_spec("mmseg").origin)).parent / ".mim" / "configs"  # type: ignore[union-attr]
    else:
        root = get_configs_directory()
    if not name.endswith(".py"):
        name = f"{name}.py"
    for path in (root / name, *root.glob(f"[!_]*/**/{name}")):
        if path.is_file():
            return path
    raise ConfigError(f"{package} has no config called {name}")
