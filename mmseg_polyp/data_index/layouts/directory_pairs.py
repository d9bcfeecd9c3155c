"""Find the image and mask directories among the subdirectories of one directory."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from mmseg_polyp.errors import DatasetError

from ..directory_tree import DirectoryNode
from . import etis
from .hints import LayoutHints, format_list_command
from .name_patterns import (
    IMAGE_DIRECTORY_PATTERN,
    MASK_DIRECTORY_PATTERN,
    SIBLING_MASK_DIRECTORY_PATTERN,
)
from .pairing import pair_flat_directory


class DirectoryPair(NamedTuple):
    """An image directory and its mask directory, one of which may be missing.

    Attributes:
        tag: Distinguishes several pairs in one directory, as ``val`` for ``val_images``.
    """

    image_directory: DirectoryNode | None
    mask_directory: DirectoryNode | None
    tag: str


@dataclass
class _PairCandidates:
    image_directories: list[DirectoryNode] = field(default_factory=list)
    mask_directories: list[DirectoryNode] = field(default_factory=list)


def find_directory_pairs(parent: DirectoryNode, hints: LayoutHints) -> Iterator[DirectoryPair]:
    """Yield the pairs among the children of ``parent``. Raise ``DatasetError`` if ambiguous."""
    candidates_by_tag = _group_candidates_by_tag(parent, hints)
    complete_pair_count = sum(
        1
        for candidates in candidates_by_tag.values()
        if candidates.image_directories and candidates.mask_directories
    )
    for tag, candidates in candidates_by_tag.items():
        mask_directories = candidates.mask_directories
        if len(mask_directories) > 1:
            mask_directories = [node for node in mask_directories if node.has_images_recursively()]
        image_directory = _get_only_candidate(candidates.image_directories, parent, "--images")
        mask_directory = _get_only_candidate(mask_directories, parent, "--masks")
        is_complete = image_directory and mask_directory
        if is_complete or (not tag and _is_unpaired(image_directory or mask_directory, parent)):
            # A single pair needs no tag: it is the subset of the parent directory.
            pair_tag = tag if complete_pair_count > 1 else ""
            yield DirectoryPair(image_directory, mask_directory, pair_tag)


def _group_candidates_by_tag(
    parent: DirectoryNode, hints: LayoutHints
) -> dict[str, _PairCandidates]:
    candidates_by_tag: dict[str, _PairCandidates] = defaultdict(_PairCandidates)
    for name, child in parent.children.items():
        tag = _match_tag(child, IMAGE_DIRECTORY_PATTERN, hints.image_directory_name)
        if tag is not None:
            candidates_by_tag[tag].image_directories.append(child)
        tag = _match_tag(child, MASK_DIRECTORY_PATTERN, hints.mask_directory_name)
        if tag is not None:
            candidates_by_tag[tag].mask_directories.append(child)
        match = SIBLING_MASK_DIRECTORY_PATTERN.fullmatch(name)
        sibling = parent.children.get(match["sibling"]) if match else None
        if sibling and not IMAGE_DIRECTORY_PATTERN.fullmatch(sibling.name):
            candidates_by_tag[sibling.name] = _PairCandidates([sibling], [child])
    return candidates_by_tag


def _match_tag(directory: DirectoryNode, pattern: re.Pattern[str], hinted_name: str) -> str | None:
    """Return the tag, possibly empty, if ``directory`` matches the hint or else the pattern."""
    if hinted_name:
        return "" if directory.name == hinted_name else None
    match = pattern.fullmatch(directory.name)
    if not match or _is_subset_directory(directory):
        return None
    return match["suffix"] or match["prefix"] or ""


def _is_subset_directory(directory: DirectoryNode) -> bool:
    """Return whether ``directory`` is an entire subset, though named like one side of a pair."""
    if directory.name == etis.IMAGE_DIRECTORY:
        return not directory.image_names or bool(pair_flat_directory(directory))
    return all(
        any(pattern.fullmatch(name) for name in directory.children)
        for pattern in (IMAGE_DIRECTORY_PATTERN, MASK_DIRECTORY_PATTERN)
    )


def _get_only_candidate(
    candidates: Sequence[DirectoryNode], parent: DirectoryNode, list_option: str
) -> DirectoryNode | None:
    if len(candidates) > 1:
        raise DatasetError(
            f"{parent.path} contains both {candidates[0].name} and {candidates[1].name}. "
            f"Choose one with: {format_list_command(f'{list_option} NAME')}"
        )
    return candidates[0] if candidates else None


def _is_unpaired(directory: DirectoryNode | None, parent: DirectoryNode) -> bool:
    """Return whether ``directory`` exists, and no sibling could be its unrecognized counterpart."""
    if directory is None:
        return False
    return not any(
        child.image_names for child in parent.children.values() if child is not directory
    )
