"""The directory tree that dataset indexing, annotation import and prediction all walk."""

import os
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from mmseg_polyp.errors import DatasetError
from mmseg_polyp.fileio.directories import (
    IMAGE_SUFFIXES,
    get_natural_sort_key,
    is_directory,
    list_entries,
)

MAX_DEPTH = 64
_IMAGE_SUFFIX_TUPLE = tuple(IMAGE_SUFFIXES)


class _DirectoryEntries(NamedTuple):
    file_names: list[str]
    directory_names: list[str]
    cyclic_link_names: list[str]


class DirectoryNode:
    """A directory that is listed on first access, and at most once. Hidden entries are omitted.

    ``node / name`` is the absolute path of an entry, as a string. Listing a directory more than
    ``MAX_DEPTH`` levels below the root raises ``DatasetError``.

    Args:
        path: The directory. It is made absolute, but symbolic links are not resolved.
        parent: The node that contains this one, or None for the root of a tree.
    """

    def __init__(self, path: str | Path, parent: DirectoryNode | None = None):
        self.path = os.path.abspath(path)  # noqa: PTH100  Path.resolve would follow links.
        self.parent = parent
        self.depth: int = parent.depth + 1 if parent else 0
        self.name = Path(self.path).name

    def __truediv__(self, name: str) -> str:
        return f"{self.path}{os.sep}{name}"

    @property
    def file_names(self) -> list[str]:
        """The names of the files, in arbitrary order."""
        return self._entries.file_names

    @property
    def cyclic_link_names(self) -> list[str]:
        """The links to an ancestor directory, which are not among ``children``."""
        return self._entries.cyclic_link_names

    @cached_property
    def image_names(self) -> list[str]:
        """The names of the image files, in arbitrary order."""
        return [name for name in self.file_names if name.lower().endswith(_IMAGE_SUFFIX_TUPLE)]

    @cached_property
    def children(self) -> dict[str, DirectoryNode]:
        """The subdirectories by name, in natural order."""
        names = sorted(self._entries.directory_names, key=get_natural_sort_key)
        return {name: DirectoryNode(self / name, self) for name in names}

    def list_image_paths(self) -> list[str]:
        """Return the absolute paths of the image files, in arbitrary order."""
        return [self / name for name in self.image_names]

    def has_images_recursively(self) -> bool:
        """Return whether this directory or any descendant contains an image file."""
        return any(node.image_names for node in self.walk())

    def walk(self) -> Iterator[DirectoryNode]:
        """Yield this node and its descendants, in pre-order."""
        yield self
        for child in self.children.values():
            yield from child.walk()

    @cached_property
    def _entries(self) -> _DirectoryEntries:
        if self.depth > MAX_DEPTH:
            raise DatasetError(
                f"{self.path} is too deep; the limit is {MAX_DEPTH} directory levels"
            )
        entries = _DirectoryEntries([], [], [])
        for entry in list_entries(Path(self.path)):
            if entry.is_symlink() and self._is_cyclic_link(Path(entry)):
                entries.cyclic_link_names.append(entry.name)
            elif is_directory(entry):
                entries.directory_names.append(entry.name)
            else:
                entries.file_names.append(entry.name)
        return entries

    def _is_cyclic_link(self, link: Path) -> bool:
        if not link.is_dir():
            return False
        target = link.resolve()
        node: DirectoryNode | None = self
        while node:
            if Path(node.path).resolve().is_relative_to(target):
                return True
            node = node.parent
        return False
