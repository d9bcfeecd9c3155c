"""Rasterize the polygons, boxes and bitmaps that annotation tools export."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from mmseg_polyp.errors import DatasetError

from .annotations import (
    ImageSize,
    LabelSelection,
    Raster,
    require_image_size,
    translate_schema_errors,
)

MAX_SHAPE_COUNT = 1000
MAX_POINT_COUNT = 20_000
# Rasterizers need time and memory in proportion to the perimeter, which is in pixels.
MAX_PERIMETER = 500_000
# A coordinate may be at most this multiple of the image's longer side.
MAX_COORDINATE_RATIO = 4
# A polyp's box repeats an outline if it has this IoU with the outline's bounding box.
MIN_REDUNDANT_BOX_IOU = 0.3
ELLIPSE_POINT_COUNT = 360


class EmptyShapeError(ValueError):
    """A shape covers no pixel, which is an error only if it is a polyp."""


@dataclass(frozen=True)
class Shape:
    """One labelled region.

    Attributes:
        label: The normalized label.
        record: The file and the entry that define the shape, for messages.
        rasterize: Maps the size of the image to the (H, W) boolean mask of the region.
        is_box: Whether the region is a bounding box, which neither outlines nor covers a polyp.
        is_stroke: Whether the region is a line or a point, which covers but never outlines a polyp.
    """

    label: str
    record: str
    rasterize: Callable[[ImageSize], np.ndarray]
    is_box: bool = False
    is_stroke: bool = False


@dataclass(frozen=True)
class ShapeRasterizer:
    """The ``MaskRasterizer`` of a format that lists shapes.

    Attributes:
        name: The image, for messages.
        shapes: The shapes, from back to front.
        stated_size: The image size that the source states.
        is_layered: Whether a shape with another label covers the polyps before it.
    """

    name: str
    shapes: Sequence[Shape]
    stated_size: ImageSize | None = None
    is_layered: bool = False

    def __call__(self, labels: LabelSelection, image_size: ImageSize) -> Raster:
        require_image_size(self.stated_size, image_size, self.name)
        if len(self.shapes) > MAX_SHAPE_COUNT:
            raise DatasetError(
                f"{self.name} has {len(self.shapes):,} shapes; the limit is {MAX_SHAPE_COUNT:,}"
            )
        shape_labels = {shape.label for shape in self.shapes}
        if not shape_labels & labels.polyp:
            return Raster(None, shape_labels)
        mask = np.zeros(image_size[::-1], bool)
        outline_boxes = []
        box_records = []
        for shape in self.shapes:
            with translate_schema_errors(shape.record):
                if shape.label in labels.polyp:
                    if shape.is_stroke:
                        raise create_shape_type_error("line or point, which has no area")
                    region = shape.rasterize(image_size)
                    box = cv2.boundingRect(np.ascontiguousarray(region).view(np.uint8))
                    if shape.is_box:
                        box_records.append((box, shape.record))
                    else:
                        mask |= region
                        outline_boxes.append(box)
                elif self.is_layered and not shape.is_box:
                    with suppress(EmptyShapeError):
                        mask &= ~shape.rasterize(image_size)
        for box, record in box_records:
            if not any(_compute_iou(box, other) > MIN_REDUNDANT_BOX_IOU for other in outline_boxes):
                raise DatasetError(
                    f"{record}: a polyp has only a box, and no segmentation: outline it, or "
                    "delete the box"
                )
        if not mask.any():
            raise DatasetError(
                f"the polyp of {self.name} has no pixel: it is empty, or a later shape covers it"
            )
        return Raster(mask, shape_labels)


def parse_points(coordinates: Any, field_name: str) -> np.ndarray:
    """Parse a flat or paired list of coordinates to (N, 2) floats (x, y)."""
    try:
        return np.asarray(coordinates, float).reshape(-1, 2)
    except TypeError, ValueError:
        raise ValueError(f"{field_name} must be pairs of numbers (x, y)") from None


def validate_points(points: np.ndarray, image_size: ImageSize) -> None:
    """Raise ``ValueError`` unless the (N, 2) pixel coordinates of a shape can be rasterized."""
    if len(points) > MAX_POINT_COUNT:
        raise ValueError(f"a polygon has {len(points):,} points; the limit is {MAX_POINT_COUNT:,}")
    if not len(points):
        raise EmptyShapeError("a polyp has no points")
    if not np.isfinite(points).all():
        raise ValueError("a coordinate is null, NaN or infinite")
    minimum, maximum = points.min(axis=0), points.max(axis=0)
    if (maximum < 0).any() or (minimum >= image_size).any():
        raise EmptyShapeError("a polyp is outside its image")
    if np.abs(points).max() >= MAX_COORDINATE_RATIO * max(image_size):
        raise ValueError(
            f"a polygon is far outside the image: "
            f"a coordinate exceeds {MAX_COORDINATE_RATIO} times its size"
        )
    if maximum.max() <= 1:
        raise EmptyShapeError("a polyp has coordinates in [0, 1]: they must be in pixels")
    perimeter = np.linalg.norm(points - np.roll(points, 1, axis=0), axis=1).sum()
    if perimeter > MAX_PERIMETER:
        raise ValueError(
            f"a polygon has a perimeter of {perimeter:,.0f} pixels; the limit is {MAX_PERIMETER:,}"
        )


def rasterize_polygons(polygons: Sequence[np.ndarray], image_size: ImageSize) -> np.ndarray:
    """Return the (H, W) union of (N, 2) ``polygons``, rasterized as by COCO's API and CVAT."""
    # Tracing a mask leaves fragments of one or two points, which have no area.
    polygons = [polygon for polygon in polygons if len(polygon) > 2]
    if not polygons:
        raise EmptyShapeError("the segmentation of a polyp has fewer than 3 points")
    validate_points(np.concatenate(polygons), image_size)
    return decode_coco_segmentation([polygon.ravel().tolist() for polygon in polygons], image_size)


def decode_coco_segmentation(segmentation: list | dict, image_size: ImageSize) -> np.ndarray:
    """Decode validated COCO polygons or run-length encoding to an (H, W) boolean mask."""
    # mmpretrain cannot be imported if pycocotools is installed. This package has the same C code.
    from faster_coco_eval.core import mask as mask_utils

    width, height = image_size
    if isinstance(segmentation, list):
        segmentation = mask_utils.merge(mask_utils.frPyObjects(segmentation, height, width))
    elif isinstance(segmentation["counts"], list):
        segmentation = mask_utils.frPyObjects(segmentation, height, width)
    return mask_utils.decode(segmentation) > 0


def create_rectangle(left: float, top: float, right: float, bottom: float) -> np.ndarray:
    """Return the (4, 2) corners of an axis-aligned rectangle."""
    return np.array([(left, top), (right, top), (right, bottom), (left, bottom)])


def create_ellipse(center: np.ndarray, radii: np.ndarray, degrees: float) -> np.ndarray:
    """Return the (N, 2) polygon of an ellipse that is rotated clockwise about its center."""
    angles = np.linspace(0, 2 * np.pi, ELLIPSE_POINT_COUNT, endpoint=False)
    cosine, sine = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    points = np.column_stack([np.cos(angles), np.sin(angles)]) * radii
    return points @ np.array([[cosine, sine], [-sine, cosine]]) + center


def create_shape_type_error(shape_type: str) -> EmptyShapeError:
    """Create the error for a polyp that is marked by a shape with no area, such as a point."""
    return EmptyShapeError(
        f"a polyp has the type {shape_type}: outline it with a polygon or a mask"
    )


def _compute_iou(first: Sequence[int], second: Sequence[int]) -> float:
    """Return the intersection over union of two boxes (x, y, width, height)."""
    width = min(first[0] + first[2], second[0] + second[2]) - max(first[0], second[0])
    height = min(first[1] + first[3], second[1] + second[3]) - max(first[1], second[1])
    intersection = max(width, 0) * max(height, 0)
    return intersection / max(first[2] * first[3] + second[2] * second[3] - intersection, 1)
