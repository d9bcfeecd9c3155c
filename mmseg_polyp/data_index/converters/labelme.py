"""LabelMe: one JSON file per image. Its package requires Qt, so shapes are rasterized here."""

import base64
import io
import math
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from mmseg_polyp.errors import DatasetError
from mmseg_polyp.fileio.images import check_image_size

from ..directory_tree import DirectoryNode
from ..layouts.sun_seg import get_frame_sort_key
from .annotations import (
    AnnotatedImage,
    Annotations,
    ImageSize,
    parse_image_size,
    read_json,
    translate_schema_errors,
)
from .labels import normalize_label, parse_label
from .shapes import Shape, ShapeRasterizer, create_shape_type_error, parse_points, validate_points

# LabelMe's own sizes, in pixels.
LINE_WIDTH = 10
POINT_RADIUS = 5


def is_labelme(content: object) -> bool:
    """Return whether parsed JSON ``content`` is a LabelMe file."""
    return isinstance(content, dict) and {"shapes", "imagePath"} <= content.keys()


def read_labelme(
    json_paths: Sequence[Path],
    root: DirectoryNode,
    image_directory: Path | None,
    include_unlabeled: bool,
) -> Annotations:
    """Read LabelMe files.

    Args:
        json_paths: Absolute paths of JSON files under ``root``.
        root: The directory to which item names are relative.
        image_directory: Searched for images before the paths that the files state.
        include_unlabeled: Whether to add the other images under ``root`` as unlabeled items.
    """
    items = []
    labels: set[str] = set()
    warnings = []
    for path in json_paths:
        content = read_json(path)
        if not is_labelme(content):
            warnings.append(f"skipped {path}, which is not a LabelMe file")
            continue
        with translate_schema_errors(path):
            size = parse_image_size(content.get("imageWidth"), content.get("imageHeight"))
            if size:
                check_image_size(*size, path)
            shapes = [_create_shape(path, *entry) for entry in enumerate(content["shapes"] or ())]
            labels.update(shape.label for shape in shapes)
            flags = content.get("flags") or {}
            items.append(
                AnnotatedImage(
                    name=_get_item_name(path, root),
                    image=_find_image(path, content, image_directory),
                    rasterize_mask=ShapeRasterizer(str(path), shapes, size, is_layered=True),
                    is_reviewed=True,
                    tags={normalize_label(name) for name, is_set in flags.items() if is_set},
                    applies_rotation_tag=True,
                )
            )
    if include_unlabeled:
        annotated_paths = {item.image.resolve() for item in items if isinstance(item.image, Path)}
        items += _iter_unlabeled_items(root, annotated_paths)
    items.sort(key=lambda item: get_frame_sort_key(item.name))
    return Annotations(items, labels, warnings)


def _find_image(
    json_path: Path, content: dict, image_directory: Path | None
) -> Path | bytes | None:
    """Return the image file or, if there is none, the image that the JSON file embeds."""
    stated_path = Path(content["imagePath"].replace("\\", "/"))
    same_stem_path = json_path.with_suffix(stated_path.suffix)
    candidate_paths = [
        json_path.parent / stated_path,
        json_path.with_name(stated_path.name),
        same_stem_path,
    ]
    if image_directory:
        candidate_paths.insert(0, image_directory / stated_path.name)
    image_path = next(filter(Path.is_file, candidate_paths), None)
    if image_path is None:
        return base64.b64decode(content["imageData"]) if content.get("imageData") else None
    if same_stem_path.is_file() and image_path.stem != json_path.stem:
        raise DatasetError(
            f"{json_path} names {stated_path.name} as its image, but {same_stem_path.name} is "
            "next to it: correct its imagePath"
        )
    return image_path


def _iter_unlabeled_items(
    root: DirectoryNode, annotated_paths: Collection[Path]
) -> Iterator[AnnotatedImage]:
    for directory in root.walk():
        for path in map(Path, directory.list_image_paths()):
            if path.resolve() not in annotated_paths:
                yield AnnotatedImage(_get_item_name(path, root), path, rasterize_mask=None)


def _get_item_name(path: Path, root: DirectoryNode) -> str:
    return path.relative_to(root.path).with_suffix("").as_posix()


def _create_shape(path: Path, index: int, shape: dict) -> Shape:
    record = f"{path}, shapes[{index}]"
    with translate_schema_errors(record):
        is_stroke = shape.get("shape_type") in ("line", "linestrip", "point")
        rasterize = partial(_rasterize_shape, shape)
        return Shape(parse_label(shape["label"]), record, rasterize, is_stroke=is_stroke)


def _rasterize_shape(shape: dict, image_size: ImageSize) -> np.ndarray:
    shape_type = shape.get("shape_type") or "polygon"
    points = parse_points(shape["points"], "points")
    if shape_type in ("circle", "point"):
        radius = math.dist(*points) if shape_type == "circle" else POINT_RADIUS
        points = np.array([points[0] - radius, points[0] + radius])
    validate_points(points, image_size)
    coordinates = points.ravel().tolist()
    canvas = Image.new("L", image_size)
    image_draw = ImageDraw.Draw(canvas)
    if shape_type in ("polygon", "oriented_rectangle") and len(points) > 2:
        image_draw.polygon(coordinates, fill=1, outline=1)
    elif shape_type == "rectangle":
        image_draw.rectangle([*points.min(axis=0), *points.max(axis=0)], fill=1, outline=1)
    elif shape_type in ("circle", "point"):
        image_draw.ellipse(coordinates, fill=1, outline=1)
    elif shape_type in ("line", "linestrip"):
        image_draw.line(coordinates, fill=1, width=LINE_WIDTH, joint="curve")
    elif shape_type == "mask":
        patch = Image.open(io.BytesIO(base64.b64decode(shape["mask"])), formats=["PNG"])
        check_image_size(*patch.size, "a mask shape")
        top_left = int(points[0, 0]), int(points[0, 1])
        canvas.paste(1, top_left, Image.fromarray(np.asarray(patch) > 0))
    else:
        raise create_shape_type_error(f"{shape_type}, with {len(points)} points")
    return np.asarray(canvas) > 0
