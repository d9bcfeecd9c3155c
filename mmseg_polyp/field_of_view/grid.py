"""The low-resolution grid on which the field of view is detected, and its geometry."""

from typing import NamedTuple

import cv2
import numpy as np

GRID_ROW_COUNT = 120
# Indices into the result of `get_side_views`.
LEFT, TOP, RIGHT, BOTTOM = range(4)


class Box(NamedTuple):
    """An axis-aligned rectangle, in pixels."""

    x: int
    y: int
    width: int
    height: int

    @classmethod
    def from_array(cls, array: np.ndarray) -> Box:
        """Return the box of all of an (H, W, ...) ``array``."""
        return cls(x=0, y=0, width=array.shape[1], height=array.shape[0])

    @property
    def area(self) -> int:
        """The number of pixels."""
        return self.width * self.height

    @property
    def slices(self) -> tuple[slice, slice]:
        """The row and column slices that index this box in an (H, W, ...) array."""
        return np.s_[self.y : self.y + self.height, self.x : self.x + self.width]

    def intersect(self, other: Box) -> Box:
        """Return the overlap with ``other``, whose area is 0 if there is none."""
        left, top = max(self.x, other.x), max(self.y, other.y)
        right = min(self.x + self.width, other.x + other.width)
        bottom = min(self.y + self.height, other.y + other.height)
        return Box(left, top, max(right - left, 0), max(bottom - top, 0))

    def translate(self, x_offset: int, y_offset: int) -> Box:
        """Return this box, moved right by ``x_offset`` and down by ``y_offset``."""
        return Box(self.x + x_offset, self.y + y_offset, self.width, self.height)

    def expand(self, x_margin: int, y_margin: int) -> Box:
        """Return this box with a margin on every side."""
        width, height = self.width + 2 * x_margin, self.height + 2 * y_margin
        return Box(self.x - x_margin, self.y - y_margin, width, height)


def scale_box(box: Box, input_shape: tuple[int, ...], output_shape: tuple[int, ...]) -> Box:
    """Map ``box`` from an array of ``input_shape`` (h, w, ...) to one of ``output_shape``."""
    y_scale, x_scale = output_shape[0] / input_shape[0], output_shape[1] / input_shape[1]
    left, right = round(box.x * x_scale), round((box.x + box.width) * x_scale)
    top, bottom = round(box.y * y_scale), round((box.y + box.height) * y_scale)
    return Box(left, top, right - left, bottom - top)


def downsample_to_grid(image: np.ndarray) -> np.ndarray:
    """Sample the center pixel of each grid cell of an (H, W, 3) image, giving (h, w, 3)."""
    height, width = image.shape[:2]
    cell_size = max(
        min(height, width) / GRID_ROW_COUNT, max(height, width) / (4 * GRID_ROW_COUNT), 1
    )
    grid_size = max(round(width / cell_size), 1), max(round(height / cell_size), 1)
    return cv2.resize(image, grid_size, interpolation=cv2.INTER_NEAREST_EXACT)


def get_side_views(array: np.ndarray) -> list[np.ndarray]:
    """Return views of (H, W, ...) whose first column is its left, top, right and bottom side."""
    transposed = array.swapaxes(0, 1)
    return [array, transposed, array[:, ::-1], transposed[:, ::-1]]


def copy_side_views(image: np.ndarray) -> list[np.ndarray]:
    """Return ``get_side_views(image)`` as contiguous arrays, on which OpenCV is much faster."""
    transposed = cv2.transpose(image)
    return [image, transposed, cv2.flip(image, 1), cv2.flip(transposed, 1)]


def find_hull_vertices(mask: np.ndarray) -> np.ndarray:
    """Return the (N, 2) vertices, as (x, y), of the convex hull of an (h, w) binary mask."""
    contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if not contours:
        return np.zeros((0, 2), int)
    return cv2.convexHull(np.concatenate(contours))[:, 0]


def fill_convex_hull(mask: np.ndarray) -> np.ndarray:
    """Return the filled convex hull of an (h, w) binary mask."""
    if not mask.any():
        return mask
    return cv2.fillConvexPoly(np.zeros_like(mask), find_hull_vertices(mask), 1)


def reduce_channel_max(pixels: np.ndarray) -> np.ndarray:
    """Return the (h, w) maximum over the channels of an (h, w, 3) image."""
    red, green, blue = cv2.split(pixels)
    return np.maximum(np.maximum(red, green), blue)
