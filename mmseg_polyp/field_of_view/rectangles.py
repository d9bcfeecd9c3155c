"""Find fields of view by their straight edges, on a wallpaper or directly beside each other."""

from itertools import combinations, pairwise, product

import cv2
import numpy as np

from .background import compute_local_range
from .grid import Box, reduce_channel_max, scale_box
from .screen import MIN_EDGE_CONTRAST

MIN_EDGE_SUPPORT = 0.65  # The fraction of the central half of a side at which the step is sharp.
MIN_SEAM_SUPPORT = 0.42  # The same fraction, of the full length of a line between two tiles.
MIN_RECTANGLE_AREA = 0.12  # As a fraction of the screen area.
MIN_BORDER_DISTANCE = 3  # In cells. An edge nearer to the bounds is the edge of the bounds.
MIN_SEARCH_SIZE = 32  # In cells.
MAX_EDGE_COUNT = 8  # For each axis.
ASPECT_RATIO_RANGE = (0.65, 1.85)

type Edges = dict[int, np.ndarray]
"""For the row below each horizontal edge, a (2, w) boolean array: the columns in which its step is
much larger than the steps below it, and than those above it."""


class StraightEdges:
    """The long horizontal and vertical edges in a part of a frame.

    Args:
        image: The (H, W, 3) RGB frame.
        grid_image: The (h, w, 3) result of ``downsample_to_grid(image)``.
        bounds: The cells to search.
    """

    def __init__(self, image: np.ndarray, grid_image: np.ndarray, bounds: Box):
        self.grid_image = grid_image
        self.bounds = bounds
        self._rows: Edges = {}
        self._columns: Edges = {}
        if min(bounds.width, bounds.height) >= MIN_SEARCH_SIZE:
            pixels = image[scale_box(bounds, grid_image.shape, image.shape).slices]
            cells = grid_image[bounds.slices]
            self._rows = _find_horizontal_edges(pixels, cells)
            self._columns = _find_horizontal_edges(pixels.swapaxes(0, 1), cv2.transpose(cells))

    def find_rectangles(self) -> list[Box]:
        """Find rectangles, other than ``bounds``, whose sides are edges or sides of ``bounds``.

        Returns:
            The disjoint boxes, in cells, of the innermost ones, smallest first.
        """
        rows, columns = self._rows, self._columns
        row_count, column_count = self.grid_image.shape[:2]
        rectangles = []
        for (top, bottom), (left, right) in product(
            combinations(rows, 2), combinations(columns, 2)
        ):
            box = Box(self.bounds.x + left, self.bounds.y + top, right - left, bottom - top)
            if box == self.bounds or box.area < MIN_RECTANGLE_AREA * row_count * column_count:
                continue
            sides = [rows[top][0, left:right], rows[bottom][1, left:right]]
            sides += [columns[left][0, top:bottom], columns[right][1, top:bottom]]
            if all(map(_is_supported, sides)) and is_view_candidate(self.grid_image, box):
                rectangles.append(box)
        disjoint: list[Box] = []
        for box in sorted(rectangles, key=lambda box: box.area):
            if not any(box.intersect(other).area for other in disjoint):
                disjoint.append(box)
        return disjoint

    def find_tiles(self) -> list[Box]:
        """Split ``bounds`` into the equally sized tiles of a mosaic. Return [] if it is none."""
        tiles = [
            Box(self.bounds.x + left, self.bounds.y + top, right - left, bottom - top)
            for (top, bottom), (left, right) in product(
                _split_at_seams(self._rows), _split_at_seams(self._columns)
            )
        ]
        areas = [tile.area for tile in tiles]
        if len(tiles) < 2 or min(areas) < 0.7 * max(areas) or sum(areas) < 0.6 * self.bounds.area:
            return []
        return [tile for tile in tiles if is_view_candidate(self.grid_image, tile)]


def is_view_candidate(grid_image: np.ndarray, box: Box) -> bool:
    """Return whether ``box`` has the aspect ratio of a view, and is not a uniform scope guide."""
    if not ASPECT_RATIO_RANGE[0] < box.width / box.height < ASPECT_RATIO_RANGE[1]:
        return False
    return bool((compute_local_range(grid_image[box.slices]) <= 2).mean() < 0.45)


def _is_supported(side: np.ndarray) -> bool:
    # The corners of an octagonal field of view are cut off.
    central_half = side[len(side) // 4 : -len(side) // 4]
    return int(np.count_nonzero(central_half)) > MIN_EDGE_SUPPORT * len(central_half)


def _split_at_seams(edges: Edges) -> list[tuple[int, int]]:
    """Return the (start, stop) rows between the full-length ``edges``, without the gutters."""
    seams = [row for row, is_sharp in edges.items() if is_sharp.any(0).mean() > MIN_SEAM_SUPPORT]
    min_length = 0.4 * np.diff(seams).max(initial=0)
    return [(start, stop) for start, stop in pairwise(seams) if stop - start > min_length]


def _find_horizontal_edges(pixels: np.ndarray, cells: np.ndarray) -> Edges:
    """Find the edges of (H, W, 3) ``pixels`` with (h, w, 3) ``cells``, including rows 0 and h."""
    height, width = cells.shape[:2]
    steps = reduce_channel_max(cv2.absdiff(cells[1:], cells[:-1]))
    thresholds = cv2.convertScaleAbs(steps, alpha=1.5, beta=MIN_EDGE_CONTRAST / 2)
    start, stop = MIN_BORDER_DISTANCE - 1, height - MIN_BORDER_DISTANCE
    is_sharp = np.zeros((2, height, width), bool)
    # One cell may lie on a blurred edge, so the adjacent step is not compared.
    for side, offset in zip(is_sharp, (2, -2), strict=True):
        side[start + 1 : stop + 1] = steps[start:stop] > thresholds[start + offset : stop + offset]
    window = min(height, width) // 4
    flat_mask = is_sharp.reshape(-1, width).view(np.uint8)
    counts = cv2.boxFilter(flat_mask, -1, (window, 1), normalize=False)
    supports = counts.max(1).reshape(2, height).max(0) / window
    candidates = np.flatnonzero(supports > MIN_EDGE_SUPPORT).tolist()
    for row in candidates:
        is_sharp[:, row] &= _find_aligned_columns(pixels, row, is_sharp[:, row].any(0), height)
    lengths = {row: is_sharp[:, row].sum(1).max() for row in candidates}
    edges = dict.fromkeys((0, height), np.ones((2, width), bool))
    for row in sorted(candidates, key=lambda row: -lengths[row])[: 2 * MAX_EDGE_COUNT]:
        if lengths[row] > MIN_EDGE_SUPPORT * window and len(edges) < MAX_EDGE_COUNT + 2:
            edges[row] = is_sharp[:, row]
    return dict(sorted(edges.items()))


def _find_aligned_columns(
    pixels: np.ndarray, row: int, is_sharp: np.ndarray, row_count: int
) -> np.ndarray:
    """Return the (w,) columns in which the step above cell ``row`` is at one row of ``pixels``.

    On the grid, a fold of the mucosa can be as straight as an edge. At full resolution it is not.
    """
    cell_height = len(pixels) / row_count
    columns = ((np.arange(len(is_sharp)) + 0.5) * pixels.shape[1] / len(is_sharp)).astype(int)
    strip = pixels[int((row - 1) * cell_height) : int((row + 1) * cell_height) + 1][:, columns]
    steps = reduce_channel_max(cv2.absdiff(strip[1:], strip[:-1])).astype(np.float32)
    is_peak = (steps >= 0.8 * steps.max(0)) & (steps > 0.25 * steps.sum(0))
    return is_peak[(is_peak & is_sharp).sum(1).argmax()]
