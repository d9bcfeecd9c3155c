"""Label Studio's JSON and JSON-MIN exports. Predictions and drafts are never read."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from mmseg_polyp.errors import DatasetError
from mmseg_polyp.fileio.directories import IMAGE_SUFFIXES

from .annotations import (
    AnnotatedImage,
    Annotations,
    ImageSize,
    parse_image_size,
    translate_schema_errors,
)
from .image_finder import ImageFinder
from .label_studio_brush import BrushFiles, decode_brush_rle
from .labels import normalize_label, parse_label
from .shapes import (
    Shape,
    ShapeRasterizer,
    create_ellipse,
    create_rectangle,
    create_shape_type_error,
    parse_points,
    rasterize_polygons,
)

# Label Studio's own name for the label of a region that has none.
MISSING_LABEL = "no_label"
GEOMETRY_KEYS = {"points", "rle", "x", "vertices", "imageDataURL", "sequence"}


def is_label_studio(content: object) -> bool:
    """Return whether parsed JSON ``content`` is a Label Studio task, or a list of them."""
    task = content[0] if isinstance(content, list) and content else content
    if not isinstance(task, dict):
        return False
    is_full_task = isinstance(task.get("data"), dict) and bool({"id", "annotations"} & task.keys())
    return (
        is_full_task
        or (isinstance(content, list) and {"id", "image"} <= task.keys())
        or ({"id", "annotation_id"} <= task.keys())
    )


def read_label_studio(
    path: Path, content: list | dict, image_directory: Path | None, brush_files: BrushFiles
) -> Annotations:
    """Read one export.

    Args:
        path: The file.
        content: Its parsed JSON.
        image_directory: The images. By default they are searched next to ``path``.
        brush_files: The brush export of the project, for tasks whose JSON has no region.
    """
    image_finder = ImageFinder(path, image_directory)
    items = []
    labels: set[str] = set()
    for index, task in enumerate(
        _expand_tasks(content if isinstance(content, list) else [content])
    ):
        record = f"{path}, task {task.get('id', index)}"
        with translate_schema_errors(record):
            name, image_path = image_finder.find_image(_get_image_url(task["data"]))
            item = AnnotatedImage(name, image_path, rasterize_mask=None, applies_rotation_tag=True)
            results = _select_results(task)
            shapes = _create_shapes(results or (), record)
            shapes = shapes or _select_brush_shapes(brush_files, str(task.get("id")))
            if shapes or results is not None:
                size = _get_stated_size(results or ())
                item.rasterize_mask = ShapeRasterizer(name, shapes, size)
                # A comment or a rating without a region may describe a polyp.
                item.is_reviewed = not results
                item.tags = _collect_choices(results or ())
            labels.update(shape.label for shape in shapes)
            items.append(item)
    return Annotations(items, labels)


def read_brush_export(
    source: Path, image_directory: Path | None, brush_files: BrushFiles
) -> Annotations:
    """Read a brush export that has no JSON, which requires images named ``task-<id>``."""
    image_finder = ImageFinder(source / "tasks.json", image_directory)
    items = []
    labels: set[str] = set()
    for task_id in sorted(brush_files, key=int):
        name, image_path = image_finder.find_image(f"task-{task_id}")
        if not image_path:
            raise DatasetError(
                f"{source} is Label Studio's brush export, whose file names do not state the image "
                f"of task {task_id}: export the project as JSON, which has the same masks"
            )
        shapes = _select_brush_shapes(brush_files, task_id)
        labels.update(shape.label for shape in shapes)
        rasterizer = ShapeRasterizer(name, shapes)
        items.append(AnnotatedImage(name, image_path, rasterizer, applies_rotation_tag=True))
    return Annotations(items, labels)


def _expand_tasks(rows: Sequence[dict]) -> list[dict]:
    """Convert JSON-MIN, which has one flat row for each annotation, to full tasks."""
    if isinstance(rows[0].get("data"), dict):
        return list(rows)
    tasks: dict[Any, dict] = {}
    for row in rows:
        task = tasks.setdefault(row["id"], dict(id=row["id"], data=row, annotations=[]))
        if row.get("annotation_id") in (None, ""):
            continue
        values = [value for cell in row.values() if isinstance(cell, list) for value in cell]
        # A region and its separate label repeat the same geometry, and have no id here.
        results = [
            value
            | dict(value=value, id=repr([value[key] for key in value if key in GEOMETRY_KEYS]))
            for value in values
            if isinstance(value, dict)
        ]
        # A choice looks like a data field, so a row with no region proves nothing.
        if results:
            task["annotations"].append(dict(result=results))
    return list(tasks.values())


def _get_image_url(data: dict) -> str:
    urls = [
        value
        for value in data.values()
        if isinstance(value, str)
        and any(PurePosixPath(part).suffix.lower() in IMAGE_SUFFIXES for part in value.split("?"))
    ]
    if data.get("image") in urls:
        return data["image"]
    if len(urls) != 1:
        raise ValueError(f"data must name one image file, got {len(urls)}")
    return urls[0]


def _select_results(task: dict) -> list[dict] | None:
    """Return the results of the one submitted annotation of ``task``, or None if it has none."""
    annotations = [
        annotation
        for annotation in task.get("annotations") or task.get("completions") or ()
        if not annotation.get("was_cancelled") and not annotation.get("skipped")
    ]
    annotations = [entry for entry in annotations if entry.get("ground_truth")] or annotations
    if len(annotations) > 1:
        raise ValueError(
            f"it has {len(annotations)} annotations: mark one as ground truth, or delete the others"
        )
    return (annotations[0]["result"] or []) if annotations else None


def _select_brush_shapes(brush_files: BrushFiles, task_id: str) -> list[Shape]:
    annotations = brush_files.get(task_id, {})
    if len(annotations) > 1:
        raise DatasetError(
            f"task {task_id} has the brush masks of {len(annotations)} annotations: keep one"
        )
    return next(iter(annotations.values()), [])


def _get_stated_size(results: Sequence[dict]) -> ImageSize | None:
    sizes = (
        parse_image_size(result.get("original_width"), result.get("original_height"))
        for result in results
    )
    return next(filter(None, sizes), None)


def _collect_choices(results: Sequence[dict]) -> set[str]:
    """Return the selected choices, and the leaf of each selected taxonomy path."""
    values = [result.get("value", {}) for result in results]
    choices = [choice for value in values for choice in value.get("choices", ())]
    choices += [path[-1] for value in values for path in value.get("taxonomy", ()) if path]
    return set(map(normalize_label, choices))


def _create_shapes(results: Sequence[dict], record: str) -> list[Shape]:
    """Create the shapes of ``results``. A region and its labels may be results with one id."""
    values_by_id: dict[Any, dict] = defaultdict(dict)
    for index, result in enumerate(results):
        values_by_id[result.get("id") or index].update(result.get("value", {}))
    shapes = []
    for region_id, value in values_by_id.items():
        labels = [label for key in value if key.endswith("labels") for label in value[key]]
        if not labels and not GEOMETRY_KEYS & value.keys():
            continue
        region_record = f"{record}, region {region_id!s:.12}"
        is_box = {"x", "width", "height"} <= value.keys()
        for label in labels or [MISSING_LABEL]:
            rasterize = partial(_rasterize_region, value)
            shapes.append(Shape(parse_label(label), region_record, rasterize, is_box))
    return shapes


def _rasterize_region(value: dict, image_size: ImageSize) -> np.ndarray:
    def get_pixels(*keys: str) -> np.ndarray:
        return parse_points([value[key] for key in keys], ", ".join(keys))[0] * scale

    # Coordinates are percentages of the image size.
    scale = np.array(image_size) / 100
    if "rle" in value:
        return decode_brush_rle(value["rle"], image_size)
    if "points" in value:
        polygon = parse_points(value["points"], "points") * scale
    elif "radiusX" in value:
        radii = get_pixels("radiusX", "radiusY")
        polygon = create_ellipse(get_pixels("x", "y"), radii, float(value.get("rotation", 0)))
    elif "height" in value:
        top_left = get_pixels("x", "y")
        polygon = create_rectangle(*top_left, *(top_left + get_pixels("width", "height")))
    else:
        raise create_shape_type_error(next((key for key in value if "labels" in key), "region"))
    return rasterize_polygons([polygon], image_size)
