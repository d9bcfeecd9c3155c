"""CVAT's "Segmentation mask 1.1" export, which has the layout of Pascal VOC."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path

import numpy as np

from mmseg_polyp.errors import DatasetError
from mmseg_polyp.fileio.text_files import read_text

from ..directory_tree import DirectoryNode
from ..layouts.name_patterns import parse_split
from ..layouts.sun_seg import get_frame_sort_key
from ..records import FrameRecord, get_stem
from .annotations import AnnotatedImage, Annotations, ImageSize, LabelSelection, Raster
from .label_masks import LABEL_VALUE_PATTERN, match_label_values
from .labels import normalize_label

LABEL_MAP_FILE_NAME = "labelmap.txt"
BACKGROUND_COLOR = "0,0,0"
VOC_VOID_VALUE = "255"


def read_cvat(root: Path, image_directory: Path | None) -> Annotations:
    """Read one export.

    Args:
        root: The directory with ``labelmap.txt``, ``SegmentationClass`` and ``ImageSets``.
        image_directory: The images. Defaults to ``root / "JPEGImages"``.
    """
    colors = _read_label_colors(root / LABEL_MAP_FILE_NAME)
    mask_paths = _index_images_by_name(root / "SegmentationClass")
    image_paths = _index_images_by_name(image_directory or root / "JPEGImages")
    splits = _read_splits(root, mask_paths)
    items = [
        AnnotatedImage(
            name=name,
            image=image_paths.get(name),
            rasterize_mask=partial(_read_polyp_mask, mask_paths.get(name), colors),
            applies_rotation_tag=True,
            metadata=FrameRecord("", "", split=splits[name]),
        )
        for name in splits
    ]
    return Annotations(items, set(colors) - {"background"})


def _read_label_colors(path: Path) -> dict[str, list[str]]:
    """Map each label to the color ``r,g,b`` of each of its spellings, by default VOC's."""
    lines = read_text(path, DatasetError).splitlines()
    entries = [line.split(":") for line in lines if ":" in line and not line.startswith("#")]
    colors: dict[str, list[str]] = defaultdict(list)
    for index, (label, color, *_) in enumerate(entries):
        value = color.replace(" ", "") or _compute_voc_color(index)
        if not LABEL_VALUE_PATTERN.fullmatch(value):
            raise DatasetError(f"{path}: the color of {label} must be like 255,0,0, got {color!r}")
        colors[normalize_label(label)].append(value)
    return colors


def _read_splits(root: Path, mask_names: Iterable[str]) -> dict[str, str]:
    """Map each name in ``ImageSets``, in its order, and each mask to its split or to ``""``."""
    splits: dict[str, str] = {}
    for list_path in sorted(root.glob("ImageSets/Segmentation/*.txt")):
        # VOC's trainval.txt repeats two splits, and its name states none.
        split = parse_split(list_path.stem)
        for line in read_text(list_path, DatasetError).splitlines():
            if not line.strip():
                continue
            name = line.strip().strip('"')
            previous_split = splits.get(name, "")
            if split and previous_split and split != previous_split:
                raise DatasetError(f"{root} lists {name} in both {previous_split} and {split}")
            splits[name] = split or previous_split
    for name in sorted(mask_names, key=get_frame_sort_key):
        splits.setdefault(name, "")
    return splits


def _read_polyp_mask(
    path: Path | None,
    colors: Mapping[str, list[str]],
    labels: LabelSelection,
    image_size: ImageSize,
) -> Raster:
    if path is None:
        return Raster(None, set())
    value_groups = [*colors.values(), [BACKGROUND_COLOR, VOC_VOID_VALUE]]
    *label_masks, background = match_label_values(path, value_groups)
    if not np.logical_or.reduce([*label_masks, background]).all():
        raise DatasetError(f"{path} has a color that {LABEL_MAP_FILE_NAME} does not list")
    mask = np.zeros_like(background)
    used_labels = set()
    for label, label_mask in zip(colors, label_masks, strict=True):
        if label in labels.polyp:
            mask |= label_mask
        # CVAT fills the mask of a frame that nobody opened with background.
        if label != "background" and label_mask.any():
            used_labels.add(label)
    return Raster(mask, used_labels)


def _compute_voc_color(index: int) -> str:
    """Distribute the bits of ``index`` over red, green and blue, from their highest bit down."""
    channels = [0, 0, 0]
    for bit_index in range(9):
        if (index >> bit_index) & 1:
            significance, channel_index = divmod(bit_index, 3)
            channels[channel_index] |= 128 >> significance
    return ",".join(map(str, channels))


def _index_images_by_name(root: Path) -> dict[str, Path]:
    """Map the relative path, without a suffix, of each image under ``root`` to its path."""
    if not root.is_dir():
        return {}
    root_node = DirectoryNode(root)
    paths_by_name = {}
    for directory in root_node.walk():
        for file_name in directory.image_names:
            name = Path(directory.path, get_stem(file_name)).relative_to(root_node.path)
            paths_by_name[name.as_posix()] = Path(directory / file_name)
    return paths_by_name
