"""Find the files of a tree that no frame uses, so that none is skipped silently."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from mmseg_polyp.fileio.directories import IGNORED_SUFFIXES

from ..directory_tree import DirectoryNode
from ..manifest import MANIFEST_FILE_NAME
from ..records import FrameRecord
from .name_patterns import parse_split


def find_unused_paths(root: DirectoryNode, frames: Iterable[FrameRecord]) -> list[str]:
    """Describe what ``frames`` do not use, relative to ``root``.

    Returns:
        One entry for each unused directory, and one for the unused files of each other directory.
    """
    used_paths = {path for frame in frames for path in (frame.image_path, frame.mask)}
    used_directories = set()
    for directory in {path.rpartition(os.sep)[0] for path in used_paths}:
        used_directories |= {directory, *map(str, Path(directory).parents)}

    def list_unused_files(node: DirectoryNode) -> list[str]:
        return [
            name
            for name in node.file_names
            if node / name not in used_paths and not _is_ignored_file(name)
        ]

    def iter_unused_paths(node: DirectoryNode, prefix: str) -> Iterator[str]:
        names = list_unused_files(node)
        if len(names) > 1:
            yield f"{prefix}{min(names)} and {len(names) - 1} more in that directory"
        elif names:
            yield f"{prefix}{names[0]}"
        for name in sorted(node.cyclic_link_names):
            yield f"{prefix}{name} (a link to an ancestor directory)"
        for name, child in node.children.items():
            if child.path in used_directories:
                yield from iter_unused_paths(child, f"{prefix}{name}/")
            elif child.path not in used_paths and any(map(list_unused_files, child.walk())):
                yield f"{prefix}{name}/"

    return list(iter_unused_paths(root, ""))


def _is_ignored_file(name: str) -> bool:
    # A split list is reported, because it takes effect only as a dataset's ann_file.
    if name.endswith(".txt") and parse_split(name):
        return False
    return name.lower() == MANIFEST_FILE_NAME or name.endswith(IGNORED_SUFFIXES)
