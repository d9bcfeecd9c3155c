"""COCO JSON: polygons, and uncompressed or compressed run-length encoding (RLE)."""

from collections import defaultdict
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from mmseg_polyp.errors import DatasetError
from mmseg_polyp.fileio.images import check_image_size

from ..layouts.name_patterns import parse_split
from ..records import FrameRecord
from .annotations import (
    AnnotatedImage,
    Annotations,
    ImageSize,
    parse_image_size,
    parse_integer,
    translate_schema_errors,
)
from .image_finder import ImageFinder
from .labels import parse_label
from .shapes import (
    Shape,
    ShapeRasterizer,
    create_rectangle,
    decode_coco_segmentation,
    parse_points,
    rasterize_polygons,
)

# Marks a model's output, in the `info` of a file and in the `attributes` of an annotation.
MODEL_LABELLED_KEY = "model_labelled"


def is_coco(content: object) -> bool:
    """Return whether parsed JSON ``content`` is a COCO file."""
    return isinstance(content, dict) and {"images", "annotations"} <= content.keys()


def is_prelabel_file(content: dict) -> bool:
    """Return whether COCO ``content`` was written by a model, and not by an annotation tool."""
    return _is_model_labelled(content.get("info"))


def read_coco(path: Path, content: dict, image_directory: Path | None) -> Annotations:
    """Read one COCO file.

    Args:
        path: The file.
        content: Its parsed JSON.
        image_directory: The images. By default they are searched next to ``path``, and in the
            directories that COCO and CVAT use.
    """
    images = _index_records(path, content, "images")
    labels_by_id = {}
    for category_id, category in _index_records(path, content, "categories").items():
        with translate_schema_errors(f"{path}, category {category_id}"):
            labels_by_id[category_id] = parse_label(category["name"])
    shapes_by_image_id = defaultdict(list)
    model_labelled_ids = set()
    for index, annotation in enumerate(content["annotations"] or ()):
        record = f"{path}, annotations[{index}]"
        with translate_schema_errors(record):
            image_id = _resolve_reference(annotation, "image_id", images)
            label = labels_by_id[_resolve_reference(annotation, "category_id", labels_by_id)]
            record += f" of {images[image_id].get('file_name')}"
            shapes_by_image_id[image_id].append(_create_shape(annotation, label, record))
            # In COCO, only a model's result has a score.
            has_score = annotation.get("score") is not None
            if has_score or _is_model_labelled(annotation.get("attributes")):
                model_labelled_ids.add(image_id)

    subset = path.stem.removeprefix("instances_")
    split = parse_split(subset) or parse_split(path.resolve().parent.name)
    image_finder = ImageFinder(path, image_directory)
    videos = _index_records(path, content, "videos")
    items = []
    for index, (image_id, image_info) in enumerate(images.items()):
        with translate_schema_errors(f"{path}, images[{index}]"):
            name, image_path = image_finder.find_image(str(image_info["file_name"]), subset)
            size = parse_image_size(image_info.get("width"), image_info.get("height"))
            if size:
                check_image_size(*size, image_info["file_name"])
            shapes = shapes_by_image_id[image_id]
            is_model_labelled = image_id in model_labelled_ids or (
                is_prelabel_file(content) and not shapes
            )
            item = AnnotatedImage(
                name=name,
                image=image_path,
                rasterize_mask=ShapeRasterizer(str(image_info["file_name"]), shapes, size),
                metadata=FrameRecord("", "", split=split, is_model_labelled=is_model_labelled),
            )
            _assign_video(item, image_info, videos)
            items.append(item)
    used_labels = {shape.label for shapes in shapes_by_image_id.values() for shape in shapes}
    return Annotations(items, used_labels, unused_labels=set(labels_by_id.values()) - used_labels)


def _is_model_labelled(attributes: object) -> bool:
    return isinstance(attributes, dict) and attributes.get(MODEL_LABELLED_KEY) is True


def _normalize_id(value: object) -> str:
    """Return one spelling for the ids ``7``, ``7.0`` and ``"7"``."""
    return str(value).removesuffix(".0")


def _index_records(path: Path, content: dict, section: str) -> dict[str, dict]:
    records = {}
    for index, record in enumerate(content.get(section) or ()):
        with translate_schema_errors(f"{path}, {section}[{index}]"):
            record_id = _normalize_id(record["id"])
        if record_id in records:
            raise DatasetError(f"{path}, {section}[{index}]: the id {record_id} is a duplicate")
        records[record_id] = record
    return records


def _resolve_reference(annotation: dict, field_name: str, records: Mapping[str, Any]) -> str:
    record_id = _normalize_id(annotation[field_name])
    if record_id not in records:
        raise ValueError(f"{field_name} is {record_id}, which the file does not list")
    return record_id


def _assign_video(item: AnnotatedImage, image_info: dict, videos: Mapping[str, dict]) -> None:
    """Read the keys with which COCO's video variants assign an image to a video."""
    if image_info.get("video_id") is None:
        return
    video_id = _normalize_id(image_info["video_id"])
    video = videos.get(video_id, {})
    item.video = str(video.get("name") or video.get("file_name") or f"video{video_id}")
    for field_name in ("frame_id", "frame_index"):
        if field_name in image_info:
            item.frame_number = parse_integer(image_info[field_name], field_name)


def _create_shape(annotation: dict, label: str, record: str) -> Shape:
    segmentation = annotation.get("segmentation")
    if not segmentation or segmentation == [[]]:
        return Shape(label, record, partial(_rasterize_box, annotation.get("bbox")), is_box=True)
    if isinstance(segmentation, dict):
        return Shape(label, record, partial(_decode_rle, segmentation))
    return Shape(label, record, partial(_rasterize_segmentation, segmentation))


def _rasterize_box(box: Any, image_size: ImageSize) -> np.ndarray:
    if not box:
        raise ValueError("a polyp has no segmentation")
    top_left, size = parse_points(box, "bbox")
    return rasterize_polygons([create_rectangle(*top_left, *(top_left + size))], image_size)


def _rasterize_segmentation(segmentation: Any, image_size: ImageSize) -> np.ndarray:
    if not isinstance(segmentation, list):
        raise ValueError(f"segmentation must be polygons or RLE, got {segmentation!r:.40}")
    # Some exporters omit the outer list of a single polygon.
    is_flat = not any(isinstance(part, list) for part in segmentation)
    is_point_list = all(isinstance(part, list) and len(part) == 2 for part in segmentation)
    parts = [segmentation] if is_flat or is_point_list else segmentation
    return rasterize_polygons([parse_points(part, "segmentation") for part in parts], image_size)


def _decode_rle(segmentation: dict, image_size: ImageSize) -> np.ndarray:
    width, height = image_size
    size = [parse_integer(length, "the size of segmentation") for length in segmentation["size"]]
    if size != [height, width]:
        raise ValueError(f"segmentation has size {size}, expected {[height, width]}")
    counts = segmentation["counts"]
    if isinstance(counts, list):
        counts = [parse_integer(count, "each of the counts of segmentation") for count in counts]
        if sum(counts) != width * height or min(counts) < 0:
            raise ValueError(
                f"the counts of segmentation must be non-negative and sum to {width * height}"
            )
    return decode_coco_segmentation(dict(size=size, counts=counts), image_size)
