"""Separate tissue from the text, the scope guide and the thumbnail in one frame of a screen.

Screen graphics consist of uniform colors, smooth gradients and thin strokes. The field of view is
the large connected component that remains. Its edges are sharp and straight, except where dark.
"""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from .background import (
    NOISE_LEVEL,
    TEXT_KERNEL,
    compute_background_contrast,
    compute_local_range,
    has_natural_color,
    is_tissue_color,
)
from .grid import fill_convex_hull, get_side_views, reduce_channel_max

MIN_EDGE_CONTRAST = 14  # The intensity step at an edge. Underexposed tissue fades gradually.
MIN_EDGE_LENGTH = 0.13  # As a fraction of the screen height.
MAX_THUMBNAIL_AREA = 0.11  # As a fraction of the screen area.
MAX_ASPECT_RATIO = 1.3  # Of a field of view. It bounds a side that is too dark to detect.
MAX_COMPONENT_COUNT = 12


class Edge(NamedTuple):
    """A straight edge of the field of view, in the coordinates of one of ``get_side_views``.

    Attributes:
        margin: The distance from that side of the frame, in grid cells.
        rows: The indices of the grid rows in which the edge is visible.
    """

    margin: int
    rows: np.ndarray


class ScreenLayout:
    """The tissue region and its edges in a single frame.

    Args:
        image: The (H, W, 3) RGB frame.
        grid_image: The (h, w, 3) result of ``downsample_to_grid(image)``.
        previous_box: The (x, y, width, height) of the field of view in earlier frames, in pixels.

    Attributes:
        components: The (h, w) masks of the largest regions that are not background.
        hull_mask: (h, w), 1 inside the convex hull of the tissue.
        edges: The left, top, right and bottom edges, each None where the tissue fades out.
        has_graphics: Whether the screen contains more than thin text outside the tissue.
        is_fully_visible: Whether all of the field of view is illuminated, so that this frame
            alone determines its position.
    """

    def __init__(
        self, image: np.ndarray, grid_image: np.ndarray, previous_box: Sequence[int] | None
    ):
        self.image = image
        # An analog capture is noisy even where the screen is uniform.
        if np.percentile(compute_local_range(grid_image)[::3, ::3], 10) > NOISE_LEVEL:
            grid_image = cv2.medianBlur(grid_image, 5)
        self._contrast = compute_background_contrast(grid_image)
        foreground = cv2.morphologyEx(
            (self._contrast > NOISE_LEVEL).view(np.uint8), cv2.MORPH_OPEN, TEXT_KERNEL
        )

        self.components = _find_largest_components(foreground)
        components: list[np.ndarray] = []
        is_largest = True
        is_tinted = not has_natural_color(grid_image)
        for component in self.components:
            if self._is_thumbnail(component) or self._is_outside_box(component, previous_box):
                continue
            has_tissue_color = is_tissue_color(cv2.mean(grid_image, component))
            has_tissue_color |= is_tinted and bool(components)
            # In natural color, only the largest component may differ from the color of tissue.
            if has_tissue_color or (is_largest and component.mean() > MAX_THUMBNAIL_AREA / 2):
                components.append(component)
            is_largest = False
        main_component = components[0] if components else np.zeros_like(foreground)

        self.edges = self._find_edges(main_component)
        nearby = [other for other in components if not _is_too_distant(other, main_component)]
        tissue_mask = np.maximum.reduce([main_component, *nearby])
        for side_view, edge in zip(get_side_views(tissue_mask), self.edges, strict=True):
            if edge:
                side_view[:, : edge.margin] = 0
        self.hull_mask = fill_convex_hull(tissue_mask)

        hull_area = cv2.countNonZero(self.hull_mask)
        graphics_area = cv2.countNonZero(cv2.subtract(foreground, self.hull_mask))
        self.has_graphics = graphics_area > 0.01 * foreground.size
        self.is_fully_visible = (
            all(self.edges)
            and cv2.countNonZero(main_component & tissue_mask) > 0.93 * hull_area
            and hull_area > MAX_THUMBNAIL_AREA * foreground.size
        )

    def has_content_in(self, region_mask: np.ndarray) -> bool:
        """Return whether the (h, w) ``region_mask`` has text or graphics outside the tissue."""
        outside_tissue = region_mask > cv2.dilate(self.hull_mask, TEXT_KERNEL)
        content_area = np.count_nonzero(self._contrast[outside_tissue] > 4 * MIN_EDGE_CONTRAST)
        return content_area > 0.001 * outside_tissue.size

    def measure_margin(self, side: int) -> int:
        """Return the distance in pixels between ``edges[side]`` and that side of the frame."""
        edge = self.edges[side]
        assert edge
        pixels = get_side_views(self.image)[side]
        grid_shape = get_side_views(self.hull_mask)[side].shape
        cell_height, cell_width = np.divide(pixels.shape[:2], grid_shape)
        start = int(max(edge.margin - 1, 0) * cell_width)
        end = int((edge.margin + 2) * cell_width)
        pixel_rows = ((edge.rows + 0.5) * cell_height).astype(int)
        strip = pixels[pixel_rows, start : end + 1].astype(np.int16)
        steps = reduce_channel_max(np.abs(np.diff(strip, axis=1, prepend=strip[:, :1])))
        gradient = np.median(steps, axis=0)
        if edge.margin == 0 and gradient.max() <= MIN_EDGE_CONTRAST:
            return 0
        return start + int(np.argmax(gradient >= 0.6 * gradient.max()))

    def _find_edges(
        self, component: np.ndarray, min_length_fraction: float = MIN_EDGE_LENGTH
    ) -> list[Edge | None]:
        _, _, width, height = cv2.boundingRect(component)
        # A thumbnail may touch the left or right side. Only text may touch the top or bottom.
        max_offset_x = max(width - 0.95 * height, 3)
        max_offset_y = 0.07 * height
        min_length = min_length_fraction * min(component.shape)
        return [
            _find_left_edge(side_component, side_contrast, max_offset, min_length)
            for side_component, side_contrast, max_offset in zip(
                get_side_views(component),
                get_side_views(self._contrast),
                (max_offset_x, max_offset_y, max_offset_x, max_offset_y),
                strict=True,
            )
        ]

    def _is_thumbnail(self, component: np.ndarray) -> bool:
        """Return whether ``component`` is small, off-center, and has three or more edges."""
        x, y, width, height = cv2.boundingRect(component)
        row_count, column_count = component.shape
        if width * height > MAX_THUMBNAIL_AREA * component.size:
            return False
        if min(width, height) < 0.1 * row_count:
            return False
        if x < column_count / 2 < x + width and y < row_count / 2 < y + height:
            return False
        edges = self._find_edges(component, min_length_fraction=0.3 * height / row_count)
        return sum(edge is not None for edge in edges) >= 3

    def _is_outside_box(self, component: np.ndarray, box: Sequence[int] | None) -> bool:
        """Return whether ``component`` is outside ``box`` and much smaller.

        Such a component is not the field of view, even while ``box`` is dark.
        """
        if box is None:
            return False
        x, y, width, height = np.multiply(box, len(component) / len(self.image)).astype(int)
        area = component.sum()
        overlap_area = component[y : y + height, x : x + width].sum()
        return overlap_area < 0.1 * area and area < 0.5 * width * height


def _find_largest_components(mask: np.ndarray) -> list[np.ndarray]:
    """Return the largest connected components of ``mask`` as filled masks, largest first."""
    contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    largest = sorted(contours, key=cv2.contourArea, reverse=True)[:MAX_COMPONENT_COUNT]
    return [cv2.drawContours(np.zeros_like(mask), [contour], 0, 1, -1) for contour in largest]


def _is_too_distant(component: np.ndarray, main_component: np.ndarray) -> bool:
    """Return whether one field of view cannot span both components, as with a round thumbnail."""
    if any(side_view[:, 0].any() for side_view in get_side_views(component)):
        return False
    if (component.any(0) & main_component.any(0)).any():
        return False
    _, _, combined_width, _ = cv2.boundingRect(component | main_component)
    return combined_width > MAX_ASPECT_RATIO * len(component)


def _find_left_edge(
    component: np.ndarray, contrast: np.ndarray, max_offset: float, min_length: float
) -> Edge | None:
    """Find the straight left edge of an (h, w) ``component``.

    Args:
        component: The binary mask of a connected component.
        contrast: The (h, w) contrast with the background.
        max_offset: The number of columns by which adjoining graphics may extend the component.
        min_length: The number of rows in which the edge must be sharp.
    """
    rows = np.flatnonzero(component.any(1))
    if not rows.size:
        return None
    first_columns = component.argmax(1)[rows]
    last_column = component.shape[1] - 1
    edge_contrast = contrast[rows, np.minimum(first_columns + 1, last_column)]
    inner_contrast = contrast[rows, np.minimum(first_columns + 5, last_column)]
    is_sharp = edge_contrast > np.maximum(MIN_EDGE_CONTRAST, 0.55 * inner_contrast)
    is_sharp |= first_columns == 0
    row_counts = np.bincount(first_columns[is_sharp], minlength=last_column + 2)
    is_long = row_counts[:-1] + row_counts[1:] >= min_length
    candidates = np.flatnonzero(is_long & (row_counts[:-1] > 0))
    if not candidates.size:
        return None

    # Adjoining graphics have much shorter vertical runs than the field of view.
    cumulative_sums = component.cumsum(0, dtype=np.int16)
    run_starts = np.maximum.accumulate(cumulative_sums * (component == 0), 0)
    run_lengths = (cumulative_sums - run_starts).max(0)
    is_tall = run_lengths >= 0.48 * run_lengths.max()
    candidates = candidates[
        candidates <= min(first_columns.min() + max_offset, is_tall.argmax() + 1)
    ]
    margins = [column for column in candidates if is_tall[column : column + 3].any()]
    if not margins:
        margins = list(candidates[candidates <= first_columns.min() + 1])
    if not margins:
        return None
    margin = margins[0]
    is_on_edge = is_sharp & (first_columns >= margin) & (first_columns <= margin + 1)
    return Edge(int(margin), rows[is_on_edge])
