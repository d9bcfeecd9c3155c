"""Masks with several labels, in any layout that can be indexed. A label is a value or a color."""

import re
from collections.abc import Collection, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from mmseg_polyp.errors import DatasetError
from mmseg_polyp.fileio.images import read_palette_indices, read_pixels
from mmseg_polyp.fileio.masks import (
    JPEG_NOISE_LEVEL,
    find_most_common_values,
    flatten_alpha,
    read_mask,
)

from ..directory_tree import DirectoryNode
from ..indexing import index_directory_pair, index_masks
from ..layouts.hints import LayoutHints
from ..layouts.name_patterns import IMAGE_DIRECTORY_PATTERN, MASK_DIRECTORY_PATTERN, parse_split
from ..records import POLYP_FREE, FrameRecord
from .annotations import (
    AnnotatedImage,
    Annotations,
    ImageSize,
    ImportParameterError,
    LabelSelection,
    Raster,
)

UNLISTED_LABEL = "unlisted values"
LABEL_VALUE_PATTERN = re.compile(r"\d+(,\d+,\d+)?")


def read_label_masks(source: Path, image_directory: Path | None, is_video: bool) -> Annotations:
    """Read masks whose labels are values such as ``2``, or colors such as ``255,0,0``.

    Args:
        source: A dataset, a manifest or a directory of masks.
        image_directory: The images, if ``source`` has only masks.
        is_video: Whether the masks belong to the frames of a video file.
    """
    if source.is_dir() and not image_directory:
        image_directory, source = _find_renamed_pair(source) or (None, source)
    if image_directory:
        frames, warnings = index_directory_pair(image_directory, source)
    else:
        hints = LayoutHints(directory_type="clips" if is_video else "")
        frames, warnings = index_masks(source, hints)
        if not is_video and source.is_dir() and not any(frame.image_path for frame in frames):
            _reject_unpaired_directories(source, frames)
    annotations = Annotations(items=[], labels=None, warnings=warnings)
    for frame in frames:
        name_parts = (frame.split, frame.subset, frame.clip, frame.name)
        rasterize_mask = partial(_read_polyp_mask, frame.mask)
        annotations.items.append(
            AnnotatedImage(
                name="/".join(part for part in name_parts if part),
                image=Path(frame.image_path) if frame.image_path else None,
                rasterize_mask=rasterize_mask if frame.mask else None,
                is_reviewed=True,
                metadata=frame,
            )
        )
    return annotations


def match_label_values(path: Path, value_groups: Sequence[Collection[str]]) -> list[np.ndarray]:
    """For each group, return the (H, W) mask of the pixels of ``path`` with one of its values.

    In a file with a palette, a single number is a palette index.
    """
    pixels = np.atleast_3d(flatten_alpha(read_pixels(path)))
    palette_indices = read_palette_indices(path)
    tolerance = JPEG_NOISE_LEVEL if path.suffix.lower() in (".jpg", ".jpeg") else 0
    masks = []
    for values in value_groups:
        mask = np.zeros(pixels.shape[:2], bool)
        for value in values:
            components = _parse_label_value(value, path, tolerance)
            if palette_indices is not None and len(components) == 1:
                mask |= palette_indices == components
            else:
                mask |= (np.abs(pixels - components) <= tolerance).all(axis=2)
        masks.append(mask)
    return masks


def _parse_label_value(value: str, path: Path, tolerance: int) -> np.ndarray:
    if not LABEL_VALUE_PATTERN.fullmatch(value):
        raise DatasetError(
            f"these masks have no label names: expected a label like 2 or 255,0,0, got {value}"
        )
    components = np.array(value.split(","), int)
    if tolerance and 0 < components.max() <= 2 * tolerance:
        raise DatasetError(
            f"{path} is a JPEG, in which the label {value} is within the compression noise"
        )
    return components


def _find_renamed_pair(source: Path) -> tuple[Path, Path] | None:
    """Pair ``images/input`` with ``masks/target``, whose subdirectories have different names."""
    root = DirectoryNode(source)
    directories = [
        Path(node.path).relative_to(root.path) for node in root.walk() if node.image_names
    ]
    image_directories, mask_directories = (
        [path for path in directories if any(map(pattern.fullmatch, path.parent.parts))]
        for pattern in (IMAGE_DIRECTORY_PATTERN, MASK_DIRECTORY_PATTERN)
    )
    image_names = {path.name for path in image_directories}
    mask_names = {path.name for path in mask_directories}
    if not image_names or not mask_names or image_names & mask_names:
        return None
    if len(directories) > 2 or any(map(parse_split, image_names | mask_names)):
        return None
    return source / image_directories[0], source / mask_directories[0]


def _reject_unpaired_directories(source: Path, frames: Sequence[FrameRecord]) -> None:
    """Name the directories of the masks and the images, if the layout did not pair them."""
    mask_directories = {Path(frame.mask).parent for frame in frames if frame.mask_path}
    for node in DirectoryNode(source).walk():
        if mask_directories and node.image_names and Path(node.path) not in mask_directories:
            raise ImportParameterError(
                f"the masks in {min(mask_directories)} were not paired with the images in "
                f"{node.path}. Set source to the former, and image_directory to the latter",
                parameters=["image_directory"],
            )


def _read_polyp_mask(mask: str, labels: LabelSelection, image_size: ImageSize) -> Raster:
    if mask == POLYP_FREE:
        return Raster(None, set())
    path = Path(mask)
    if not labels.polyp:
        return Raster(read_mask(path) > 0, set())
    polyp_labels = sorted(labels.polyp)
    value_groups = [*([label] for label in polyp_labels), ["0", *labels.background]]
    *label_masks, background = match_label_values(path, value_groups)
    used_labels = {
        label
        for label, label_mask in zip(polyp_labels, label_masks, strict=True)
        if label_mask.any()
    }
    if not used_labels and not background.all():
        if _is_binary_mask(path):
            raise ImportParameterError(
                f"{path} is a binary mask of 0 and 255: add 255 to labels or to background_labels",
                parameters=["labels", "background_labels"],
            )
        used_labels.add(UNLISTED_LABEL)
    return Raster(np.logical_or.reduce(label_masks), used_labels)


def _is_binary_mask(path: Path) -> bool:
    return find_most_common_values(flatten_alpha(read_pixels(path))) == ["0", "255"]
