"""Support ``_base_ = "mmseg::..."`` and ``"mmseg_polyp::..."``, which work on any machine.

mmengine resolves the first prefix only under upstream's distribution name, and does not know the
second. It therefore loads a temporary copy of the config in which each base is an absolute path.
"""

import json
from pathlib import Path
from tempfile import mkdtemp

from mmengine import Config

from mmseg_polyp.errors import ConfigError

from .lookup import PACKAGE_PREFIXES
from .source import ConfigSource


def resolve_package_bases(path: Path, temporary_directory: Path) -> Path:
    """Return a file that is equivalent to ``path`` and that ``Config.fromfile`` can load.

    Args:
        path: A config file. It is returned if neither it nor its bases use a package prefix.
        temporary_directory: Receives the rewritten copies.
    """
    hierarchy = ConfigSource.from_file(path).iter_hierarchy()
    base_names = [base.name for source in hierarchy for base in source.bases]
    if not any(name.startswith(PACKAGE_PREFIXES) for name in base_names):
        return path

    copy_path = Path(mkdtemp(dir=temporary_directory), path.name)
    # {{ fileDirname }} must expand to the directory of the original file.
    Config._substitute_predefined_vars(str(path.resolve()), str(copy_path))
    source = ConfigSource.from_file(copy_path)
    text = source.text
    for base in sorted(source.bases, key=lambda base: base.start, reverse=True):
        base_path = base.resolve_path(path.parent)
        if base_path.is_file():
            base_path = resolve_package_bases(base_path, temporary_directory)
        # A JSON string is also a valid literal in Python and in YAML.
        literal = json.dumps(base_path.as_posix(), ensure_ascii=False)
        text = text[: base.start] + literal + text[base.end :]
    copy_path.write_text(text, encoding="utf-8")
    return copy_path


def require_single_default_hooks(source: ConfigSource) -> None:
    """Explain the usual conflict between bases, which mmengine reports as a duplicate key."""
    defining_bases = [
        base
        for base in source.read_bases()
        if any("default_hooks" in ancestor.assigned_names for ancestor in base.iter_hierarchy())
    ]
    if len(defining_bases) > 1:
        raise ConfigError(
            "two of its bases set 'default_hooks'. With one of mmseg's schedules, use "
            "mmseg::_base_/default_runtime.py: train and test add the hooks of mmseg_polyp"
        )
