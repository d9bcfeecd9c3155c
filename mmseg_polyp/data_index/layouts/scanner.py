"""Find the frames in a directory tree. docs/data.md lists the layouts."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from mmseg_polyp.fileio.directories import get_natural_sort_key

from ..directory_tree import DirectoryNode
from ..manifest import MANIFEST_FILE_NAME, read_manifest
from ..records import POLYP_FREE, FrameRecord
from . import bkai, data_science_bowl
from .clip_classifier import ClipClassifier, is_clip_container, is_clip_location
from .directory_pairs import find_directory_pairs
from .hints import NO_HINTS, LayoutHints
from .name_patterns import (
    CLIP_CONTAINER_PATTERN,
    CLIP_PATTERN,
    IMAGE_DIRECTORY_PATTERN,
    MASK_DIRECTORY_PATTERN,
    POLYP_FREE_PATTERN,
)
from .pairing import pair_directories, pair_files, pair_flat_directory
from .path_context import PathContext


class LayoutScanner:
    """Scans one directory tree for frames.

    Args:
        hints: Overrides for layout detection.

    Attributes:
        warnings: The warnings of the manifests that the scan has read.
    """

    def __init__(self, hints: LayoutHints = NO_HINTS):
        self.hints = hints
        self.warnings: list[str] = []
        self._classifier = ClipClassifier(hints.directory_type)

    def scan_directory(
        self, directory: DirectoryNode, context: PathContext
    ) -> Iterator[FrameRecord]:
        """Yield the frames in ``directory`` and its descendants. They are not finalized."""
        manifest_name = next(
            (name for name in directory.file_names if name.lower() == MANIFEST_FILE_NAME), None
        )
        # Hints request a new scan of the root, so they override the root's manifest.
        if manifest_name and (context.parts or self.hints == NO_HINTS):
            yield from self._read_nested_manifest(Path(directory / manifest_name), context)
            return
        if self._is_polyp_free(directory):
            yield from self._scan_polyp_free_directory(directory, context)
            return
        frames = data_science_bowl.list_frames(directory)
        if frames:
            context.assign_metadata(frames)
            yield from frames
            return

        frames = pair_flat_directory(directory)
        if frames:
            self._assign_metadata(frames, directory, context, is_clip_location(directory))
            yield from frames
        paired_directories = set()
        for pair in find_directory_pairs(directory, self.hints):
            paired_directories |= {pair.image_directory, pair.mask_directory}
            yield from self.scan_directory_pair(
                bkai.unwrap_nested_directory(pair.image_directory),
                bkai.unwrap_nested_directory(pair.mask_directory),
                context.enter_directory(pair.tag) if pair.tag else context,
                directory,
            )
        for name, child in directory.children.items():
            if child not in paired_directories:
                yield from self.scan_directory(child, context.enter_directory(name))

    def scan_directory_pair(
        self,
        image_directory: DirectoryNode | None,
        mask_directory: DirectoryNode | None,
        context: PathContext,
        group_directory: DirectoryNode,
    ) -> Iterator[FrameRecord]:
        """Yield the frames of an image tree and a mask tree of the same structure.

        Args:
            image_directory: The images, or None if there are only masks.
            mask_directory: The masks, or None if there are only images.
            context: The context of ``group_directory``.
            group_directory: The directory that names the clip or the subset: ``x`` in both
                ``x/images`` and ``images/x``.
        """
        directory = image_directory or mask_directory
        assert directory
        has_masks = mask_directory and mask_directory.image_names
        if image_directory and not has_masks and self._is_polyp_free(image_directory):
            yield from self._scan_polyp_free_directory(image_directory, context)
            return
        is_nested = group_directory is directory  # As in images/x.
        frames = pair_directories(image_directory, mask_directory)
        self._assign_metadata(
            frames,
            group_directory,
            context,
            is_clip_expected=is_nested or is_clip_location(group_directory),
            is_in_clip_container=is_nested
            and is_clip_container(Path(directory.path).parent, context),
        )
        yield from frames

        image_children = image_directory.children if image_directory else {}
        mask_children = mask_directory.children if mask_directory else {}
        # Once the split is known, a subdirectory of Frame/ is a clip, regardless of its name.
        allow_split = not (context.split and CLIP_CONTAINER_PATTERN.fullmatch(directory.name))
        for name in sorted(image_children | mask_children, key=get_natural_sort_key):
            yield from self.scan_directory_pair(
                image_children.get(name),
                mask_children.get(name),
                context.enter_directory(name, allow_split),
                image_children.get(name) or mask_children[name],
            )

    def _assign_metadata(
        self,
        frames: list[FrameRecord],
        directory: DirectoryNode,
        context: PathContext,
        is_clip_expected: bool,
        is_in_clip_container: bool = False,
    ) -> None:
        """Classify the ``frames`` of ``directory`` as a clip or as stills, and set their fields."""
        if not frames:
            return
        if not context.clip_depth and self._classifier.is_dataset_clip(
            frames, directory, context, is_clip_expected, is_in_clip_container
        ):
            context = replace(context, parts=context.parts or (directory.name,), clip_depth=1)
        context.assign_metadata(frames)

    def _is_polyp_free(self, directory: DirectoryNode) -> bool:
        if any(Path(directory.path).samefile(path) for path in self.hints.polyp_free_directories):
            return True
        if not POLYP_FREE_PATTERN.fullmatch(directory.name):
            return False
        return not any(_contains_masks(node) for node in directory.walk())

    def _scan_polyp_free_directory(
        self, directory: DirectoryNode, context: PathContext
    ) -> Iterator[FrameRecord]:
        frames = pair_files(directory.list_image_paths(), ())
        for frame in frames:
            frame.mask = POLYP_FREE
            frame.error = ""
        group_directory = directory
        if IMAGE_DIRECTORY_PATTERN.fullmatch(directory.name) and directory.parent:
            group_directory = directory.parent
        # Default to still images: with no masks to score, a misclassified clip loses only order.
        if (
            context.clip_depth
            or self.hints.directory_type
            or CLIP_PATTERN.fullmatch(directory.name)
            or CLIP_PATTERN.fullmatch(group_directory.name)
        ):
            self._assign_metadata(frames, group_directory, context, is_clip_expected=True)
        else:
            context.assign_metadata(frames)
        yield from frames
        for name, child in directory.children.items():
            is_image_directory = IMAGE_DIRECTORY_PATTERN.fullmatch(name)
            child_context = context if is_image_directory else context.enter_directory(name)
            yield from self._scan_polyp_free_directory(child, child_context)

    def _read_nested_manifest(self, path: Path, context: PathContext) -> list[FrameRecord]:
        """Read a manifest in the tree. ``context`` supplies default splits and a subset prefix."""
        frames, warnings = read_manifest(path)
        self.warnings += warnings
        for frame in frames:
            frame.split = frame.split or context.split
            if not context.parts:
                continue
            if frame.subset == context.parts[-1]:
                frame.subset = context.subset
            else:
                frame.subset = f"{context.subset}/{frame.subset}".rstrip("/")
        return frames


def _contains_masks(directory: DirectoryNode) -> bool:
    if pair_flat_directory(directory):
        return True
    is_mask_directory = MASK_DIRECTORY_PATTERN.fullmatch(directory.name)
    return bool(is_mask_directory) and directory.has_images_recursively()
