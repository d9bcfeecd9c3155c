"""Build the index of a manifest, a directory tree, or a pair of directories."""

from collections.abc import Sequence
from pathlib import Path

from mmseg_polyp.errors import DatasetError

from .cache import get_or_build_index
from .directory_tree import DirectoryNode
from .layouts.hints import NO_HINTS, LayoutHints, format_list_command
from .layouts.name_patterns import IMAGE_DIRECTORY_PATTERN, MASK_DIRECTORY_PATTERN
from .layouts.path_context import PathContext
from .layouts.publishers import apply_publisher_metadata
from .layouts.scanner import LayoutScanner
from .layouts.unused_paths import find_unused_paths
from .manifest import read_manifest
from .records import DataIndex, finalize_records

MAX_REPORTED_PATHS = 8


def index_dataset(
    source: Path, hints: LayoutHints | None = None, subset_prefix: str = ""
) -> DataIndex:
    """Index a manifest or a directory in a recognized layout.

    Args:
        source: The manifest or the directory.
        hints: Describes a directory whose layout is not recognized.
        subset_prefix: The first path component of every subset name of a directory.

    Example:
        >>> frames, warnings = index_dataset(Path("data/polyp"))
    """
    layout_hints = hints or NO_HINTS
    return get_or_build_index(
        ("dataset", source, layout_hints, subset_prefix),
        lambda: _build_dataset_index(source, layout_hints, subset_prefix),
    )


def index_directory_pair(
    image_directory: Path | None, mask_directory: Path, hints: LayoutHints | None = None
) -> DataIndex:
    """Index an image tree and a mask tree of the same structure, regardless of their names.

    Args:
        image_directory: The root of the images, or None to index only masks.
        mask_directory: The root of the masks.
        hints: States whether subdirectories are clips or still images.
    """
    layout_hints = hints or NO_HINTS
    return get_or_build_index(
        ("directory pair", image_directory, mask_directory, layout_hints),
        lambda: _build_pair_index(image_directory, mask_directory, layout_hints),
    )


def index_masks(source: Path, hints: LayoutHints | None = None) -> DataIndex:
    """Index ground truth: a manifest, a dataset directory, or a directory with only masks."""
    if source.is_file():
        return index_dataset(source)
    root = _open_directory(source)
    is_mask_directory = MASK_DIRECTORY_PATTERN.fullmatch(root.name) and not any(
        MASK_DIRECTORY_PATTERN.fullmatch(name) for name in root.children
    )
    if not is_mask_directory:
        index = _scan_tree(root, hints or NO_HINTS, PathContext())
        return index if index.frames else index_directory_pair(None, source, hints)
    # The images next to the masks are needed for the report, and for the frame names.
    image_directories = [
        Path(sibling.path)
        for name, sibling in DirectoryNode(Path(root.path).parent).children.items()
        if IMAGE_DIRECTORY_PATTERN.fullmatch(name)
    ]
    image_directory = image_directories[0] if len(image_directories) == 1 else None
    return index_directory_pair(image_directory, source, hints)


def _build_dataset_index(source: Path, hints: LayoutHints, subset_prefix: str) -> DataIndex:
    if source.is_file():
        frames, warnings = read_manifest(source)
        return DataIndex(finalize_records(frames, source.resolve().parent.name), warnings)
    root = _open_directory(source)
    index = _scan_tree(root, hints, PathContext(parts=(subset_prefix,) if subset_prefix else ()))
    if not index.frames:
        contents = ", ".join(find_unused_paths(root, ())[:MAX_REPORTED_PATHS]) or "no images"
        raise DatasetError(
            f"{source} contains no set in a known layout, such as images/ and masks/. It has "
            f"{contents}. Name its directories with: "
            f"{format_list_command('--images NAME --masks NAME')}. "
            "For annotation files, see mmseg-polyp data import"
        )
    return index


def _build_pair_index(
    image_directory: Path | None, mask_directory: Path, hints: LayoutHints
) -> DataIndex:
    image_node = _open_directory(image_directory) if image_directory else None
    mask_node = _open_directory(mask_directory)
    subset_path = Path(mask_node.path)
    if MASK_DIRECTORY_PATTERN.fullmatch(mask_node.name):
        subset_path = subset_path.parent
    scanner = LayoutScanner(hints)
    frames = list(
        scanner.scan_directory_pair(
            image_node, mask_node, PathContext(), DirectoryNode(subset_path)
        )
    )
    if not frames:
        raise DatasetError(f"{mask_directory} contains no masks")
    apply_publisher_metadata(frames, subset_path.name)
    unused_paths = [
        f"{node.name}/{path}"
        for node in (image_node, mask_node)
        if node
        for path in find_unused_paths(node, frames)
    ]
    warnings = scanner.warnings + _format_unused_path_warnings(unused_paths)
    return DataIndex(finalize_records(frames, subset_path.name), warnings)


def _scan_tree(root: DirectoryNode, hints: LayoutHints, context: PathContext) -> DataIndex:
    scanner = LayoutScanner(hints)
    frames = list(scanner.scan_directory(root, context))
    # Records from a manifest have no name yet, and keep the metadata that the manifest states.
    apply_publisher_metadata([frame for frame in frames if frame.name], root.name)
    finalized_frames = finalize_records(frames, root.name)
    warnings = scanner.warnings + _format_unused_path_warnings(find_unused_paths(root, frames))
    return DataIndex(finalized_frames, warnings)


def _open_directory(path: Path) -> DirectoryNode:
    if not path.is_dir():
        raise DatasetError(f"{path} is not a directory or a manifest")
    return DirectoryNode(path)


def _format_unused_path_warnings(unused_paths: Sequence[str]) -> list[str]:
    if not unused_paths:
        return []
    return [f"skipped paths that are in no set: {', '.join(unused_paths)}"]
