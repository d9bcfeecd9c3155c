"""YOLO segmentation: one text file per image, with a class and a normalized polygon per line."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from mmseg_polyp.errors import DatasetError
from mmseg_polyp.fileio.directories import IMAGE_SUFFIXES
from mmseg_polyp.fileio.text_files import read_text

from ..layouts.sun_seg import get_frame_sort_key
from ..records import SPLITS, FrameRecord
from .annotations import (
    AnnotatedImage,
    Annotations,
    ImageSize,
    parse_integer,
    translate_schema_errors,
)
from .image_finder import ImageFinder
from .labels import parse_label
from .shapes import Shape, ShapeRasterizer, create_rectangle, parse_points, validate_points

YAML_SUFFIXES = (".yaml", ".yml")
CLASS_FILE_NAMES = ("classes.txt", "obj.names")
# Label Studio and CVAT write these files, and an empty label file for an image that nobody opened.
TOOL_FILE_NAMES = {"notes.json", "obj.data", "train.txt"}
BOX_VALUE_COUNT = 4
MAX_NORMALIZED_COORDINATE = 1.5


def read_yolo(
    root: Path, paths: Sequence[Path], image_directory: Path | None
) -> Annotations | None:
    """Read a YOLO dataset, or return None if ``root`` is not one.

    Args:
        root: An absolute directory.
        paths: All files under ``root``.
        image_directory: The images, if they are neither in ``images`` nor next to the labels.
    """
    config_path, config = _find_config(paths)
    class_names = _read_class_names(config_path, config, paths)
    image_paths = [path for path in paths if path.suffix.lower() in IMAGE_SUFFIXES]
    image_stems = {path.with_suffix("") for path in image_paths}
    label_paths = [
        path
        for path in paths
        if path.suffix.lower() == ".txt"
        and path.name not in CLASS_FILE_NAMES
        and ("labels" in path.relative_to(root.parent).parts or path.with_suffix("") in image_stems)
    ]
    if not label_paths:
        return None
    if "kpt_shape" in config:
        raise DatasetError(
            f"{config_path} has kpt_shape, so its labels are boxes and keypoints, not polygons: "
            "export the project as YOLO segmentation"
        )

    is_tool_export = any(path.name in TOOL_FILE_NAMES for path in paths)
    splits = _read_splits(config_path, config) if config_path else {}
    items = []
    labels: set[str] = set()
    for label_path, image_path in _pair_images(root, label_paths, image_paths, image_directory):
        path = label_path or image_path
        assert path
        shapes = _read_shapes(label_path, class_names) if label_path else []
        labels.update(shape.label for shape in shapes)
        parts = path.relative_to(root).with_suffix("").parts
        name = "/".join(
            [*(part for part in parts[:-1] if part not in ("labels", "images")), parts[-1]]
        )
        items.append(
            AnnotatedImage(
                name=name,
                image=image_path,
                rasterize_mask=ShapeRasterizer(name, shapes),
                is_reviewed=bool(label_path) and not is_tool_export,
                applies_rotation_tag=True,
                metadata=FrameRecord("", "", split=_get_split(image_path, splits)),
            )
        )
    items.sort(key=lambda item: get_frame_sort_key(item.name))
    return Annotations(items, labels, unused_labels=set(class_names.values()) - labels)


def _find_config(paths: Sequence[Path]) -> tuple[Path | None, dict]:
    """Return the YAML file that has class names, with its content."""
    import yaml

    configs = []
    for path in paths:
        if path.suffix.lower() not in YAML_SUFFIXES:
            continue
        try:
            content = yaml.safe_load(path.read_bytes())
        except yaml.YAMLError as error:
            raise DatasetError(f"{path} is not YAML: {error}") from error
        if isinstance(content, dict) and "names" in content:
            configs.append((path, content))
    if len(configs) > 1:
        raise DatasetError(f"{configs[0][0]} and {configs[1][0]} both name classes: import one")
    return configs[0] if configs else (None, {})


def _read_class_names(
    config_path: Path | None, config: dict, paths: Sequence[Path]
) -> dict[int, str]:
    """Map class indices to normalized labels. Empty if the dataset names no classes."""
    names = config.get("names", [])
    class_path = next((path for path in paths if path.name in CLASS_FILE_NAMES), None)
    if class_path and not config:
        names = read_text(class_path, DatasetError).strip().splitlines()
    with translate_schema_errors(f"{config_path}, names"):
        if not isinstance(names, list | dict):
            raise ValueError(f"expected a list or a mapping of class names, got {names!r}")
        pairs = enumerate(names) if isinstance(names, list) else names.items()
        return {parse_integer(index, "a class"): parse_label(name) for index, name in pairs}


def _read_splits(config_path: Path, config: dict) -> dict[Path, set[str]]:
    """Map each image directory or image that ``config`` lists to its splits."""
    splits = defaultdict(set)
    for split in SPLITS:
        entries = config.get(split) or []
        for entry in entries if isinstance(entries, list) else [entries]:
            # Roboflow writes ../train/images for a directory next to the file.
            path = config_path.parent / str(entry).removeprefix("../")
            if path.suffix == ".txt" and path.is_file():
                for line in read_text(path, DatasetError).splitlines():
                    if line.strip():
                        splits[path.parent / line.strip()].add(split)
            else:
                splits[path].add(split)
    return splits


def _get_split(image_path: Path | None, splits: Mapping[Path, set[str]]) -> str:
    """Return the split of an image, or ``""`` if it is listed in none or in several."""
    if not image_path:
        return ""
    names = next((splits[path] for path in (image_path, *image_path.parents) if path in splits), ())
    return min(names) if len(names) == 1 else ""


def _pair_images(
    root: Path,
    label_paths: Sequence[Path],
    image_paths: Sequence[Path],
    image_directory: Path | None,
) -> list[tuple[Path | None, Path | None]]:
    """Pair each label file with its image, and add the unlabelled images of the same tree."""
    # The source may be the labels directory itself.
    base_directory = root.parent if root.name == "labels" else root
    image_finder = ImageFinder(base_directory / "labels", image_directory)
    pairs: list[tuple[Path | None, Path | None]] = []
    for label_path in label_paths:
        *directories, stem = label_path.relative_to(base_directory).with_suffix("").parts
        if image_directory:
            directories = [name for name in directories if name != "labels"]
            image_path = image_finder.find_image("/".join([*directories, stem]))[1]
        else:
            renamed = ["images" if name == "labels" else name for name in directories]
            image_path = image_finder.find_file(
                [base_directory.joinpath(*renamed), label_path.parent], stem
            )
        pairs.append((label_path, image_path))
    paired_paths = {image_path for _, image_path in pairs if image_path}
    paired_directories = {path.parent for path in paired_paths}
    for path in image_paths:
        is_dataset_image = "images" in path.relative_to(root).parts or (
            path.parent in paired_directories
        )
        if is_dataset_image and path not in paired_paths and not image_directory:
            pairs.append((None, path))
    return pairs


def _read_shapes(path: Path, class_names: Mapping[int, str]) -> list[Shape]:
    shapes = []
    for line_number, line in enumerate(read_text(path, DatasetError).splitlines(), 1):
        if not line.strip():
            continue
        record = f"{path}, line {line_number}"
        with translate_schema_errors(record):
            class_field, *coordinates = line.split()
            class_index = parse_integer(class_field, "the class")
            if class_names and class_index not in class_names:
                raise ValueError(f"the class {class_index} has no name in the dataset")
            if len(coordinates) % 2:
                raise ValueError(
                    f"expected pairs of coordinates after the class, got {len(coordinates)} "
                    "values. A prediction with a confidence is not a label"
                )
            points = parse_points(coordinates, "the values after the class")
        is_box = len(coordinates) == BOX_VALUE_COUNT
        if is_box:
            center, size = points
            points = create_rectangle(*(center - size / 2), *(center + size / 2))
        label = class_names.get(class_index, str(class_index))
        shapes.append(Shape(label, record, partial(_rasterize_polygon, points), is_box))
    return shapes


def _rasterize_polygon(points: np.ndarray, image_size: ImageSize) -> np.ndarray:
    """Fill (N, 2) normalized ``points`` including their edges, as Ultralytics does."""
    if len(points) < 3:
        raise ValueError("a polyp has fewer than 3 points")
    if points.max() > MAX_NORMALIZED_COORDINATE:
        raise ValueError(f"coordinates must be fractions of the image size, got {points.max():g}")
    pixels = points * image_size
    validate_points(pixels, image_size)
    mask = np.zeros(image_size[::-1], np.uint8)
    return cv2.fillPoly(mask, [np.rint(pixels).astype(np.int32)], 1) > 0
