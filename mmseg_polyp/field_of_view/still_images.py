"""The fields of view of a still image, which may be a mosaic of several captures."""

from dataclasses import replace
from itertools import combinations

import cv2
import numpy as np

from .field_of_view import FieldOfView, FieldOfViewDetector, ViewOption, detect_field_of_view
from .grid import Box, downsample_to_grid, scale_box
from .rectangles import StraightEdges, is_view_candidate
from .screen import ScreenLayout

MIN_CAPTURE_AREA = 0.02  # As a fraction of the image area.
MIN_RELATIVE_AREA = 0.25  # Of the largest capture. A smaller one is a thumbnail.


def detect_fields_of_view(image: np.ndarray, view_option: ViewOption = "auto") -> list[FieldOfView]:
    """Detect all fields of view of a still image.

    Args:
        image: The (H, W, 3) RGB image.
        view_option: ``"auto"``, ``"full"``, or (x, y, width, height) in pixels.

    Returns:
        At least one view. The views of a mosaic are disjoint and in reading order.
    """
    if view_option == "auto":
        views = [_detect_view_in_box(image, box) for box in _find_captures(image)]
        views = [view for view in views if not view.is_empty]
        if len(views) > 1:
            return _sort_in_reading_order(views)
    return [FieldOfViewDetector(view_option)(image)]


def redact_image(image: np.ndarray) -> np.ndarray:
    """Copy the tissue of an (H, W, 3) RGB still image onto a black image of the same size."""
    redacted = np.zeros_like(image)
    for view in detect_fields_of_view(image):
        redacted[view.box.slices] = view.extract_tissue(image)
    return redacted


def _find_captures(image: np.ndarray) -> list[Box]:
    """Return the disjoint boxes of the captures in a mosaic, or [] for any other image."""
    grid_image = downsample_to_grid(image)
    grid = Box.from_array(grid_image)
    is_complete: dict[Box, bool] = {}
    for component in ScreenLayout(image, grid_image, None).components:
        bounds = Box(*cv2.boundingRect(component))
        if bounds.area < MIN_CAPTURE_AREA * grid.area:
            continue
        # Captures that touch each other or lie on a wallpaper form one component.
        edges = StraightEdges(image, grid_image, bounds)
        rectangles = max(edges.find_tiles(), edges.find_rectangles(), key=len)
        areas = sorted(box.area for box in rectangles)
        if len(areas) > 1 and areas[-2] > 0.85 * areas[-1]:
            is_complete |= dict.fromkeys(rectangles, True)
        elif is_view_candidate(grid_image, bounds):
            is_complete[bounds] = cv2.countNonZero(component) > 0.72 * bounds.area
    min_area = MIN_RELATIVE_AREA * max((box.area for box in is_complete), default=0)
    boxes = [box for box in is_complete if box.area >= min_area]
    # Shadows divide a single view into components too, but those are irregular.
    if sum(is_complete[box] for box in boxes) < 2:
        return []
    if any(first.intersect(second).area for first, second in combinations(boxes, 2)):
        return []
    return [scale_box(box, grid_image.shape, image.shape) for box in boxes]


def _detect_view_in_box(image: np.ndarray, box: Box) -> FieldOfView:
    """Detect the view in ``box`` of ``image``, and return it in the coordinates of ``image``."""
    view = detect_field_of_view(image[box.slices])
    assert view.polygon is not None
    return replace(
        view,
        frame=Box.from_array(image),
        box=view.box.translate(box.x, box.y),
        polygon=view.polygon + np.array([box.x, box.y]),
    )


def _sort_in_reading_order(views: list[FieldOfView]) -> list[FieldOfView]:
    def get_position(view: FieldOfView) -> tuple[int, int]:
        rows_above = sum(other.box.y + other.box.height <= view.box.y for other in views)
        return rows_above, view.box.x

    return sorted(views, key=get_position)
