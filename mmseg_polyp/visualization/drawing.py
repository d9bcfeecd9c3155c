"""Draw overlays, error maps, heat maps and image grids. Images are (H, W, 3) RGB uint8."""

from collections.abc import Sequence

import cv2
import numpy as np

POLYP_COLOR = (0, 255, 160)
FALSE_NEGATIVE_COLOR = (60, 130, 255)
FALSE_POSITIVE_COLOR = (255, 220, 0)
CAPTION_COLOR = (235, 235, 235)
GRID_BACKGROUND_LEVEL = 24
CAPTION_HEIGHT = 20
TILE_SPACING = 4
FONT = cv2.FONT_HERSHEY_SIMPLEX


def find_contours(mask: np.ndarray, offset: tuple[int, int] = (0, 0)) -> Sequence[np.ndarray]:
    """Find the (N, 1, 2) outer and inner contours of a binary ``mask``, shifted by ``offset``."""
    mask = np.ascontiguousarray(mask).view(np.uint8)
    return cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE, offset=offset)[0]


def draw_contours(image: np.ndarray, contours: Sequence[np.ndarray]) -> None:
    """Draw ``contours`` on ``image`` in place. There is no fill, which would hide the surface."""
    # The chroma subsampling of JPEG and H.264 would remove the color of a one-pixel line.
    thickness = max(2, min(image.shape[:2]) // 300)
    cv2.polylines(image, contours, True, POLYP_COLOR, thickness)


def draw_mask(image: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Draw the contours of an (H, W) binary ``mask`` on ``image`` in place, and return it."""
    draw_contours(image, find_contours(mask))
    return image


def draw_label(image: np.ndarray, text: str, x: int, y: int) -> None:
    """Draw ``text`` on ``image`` in place, above the top-left corner (``x``, ``y``) of a box."""
    font_scale = min(image.shape[:2]) / 700
    origin = (x, max(y, round(26 * font_scale)))
    thickness = 1 + round(font_scale)
    cv2.putText(image, text, origin, FONT, font_scale, POLYP_COLOR, thickness, cv2.LINE_AA)


def draw_error_map(image: np.ndarray, pred_mask: np.ndarray, gt_mask: np.ndarray) -> np.ndarray:
    """Color the true positives, false negatives and false positives on a copy of ``image``.

    Args:
        image: The (H, W, 3) image.
        pred_mask: The (H, W) boolean prediction.
        gt_mask: The (H, W) boolean ground truth.
    """
    error_map = image.copy()
    _blend_color(error_map, (pred_mask & gt_mask).view(np.uint8), POLYP_COLOR, alpha=0.35)
    _blend_color(error_map, (~pred_mask & gt_mask).view(np.uint8), FALSE_NEGATIVE_COLOR, alpha=0.55)
    _blend_color(error_map, (pred_mask & ~gt_mask).view(np.uint8), FALSE_POSITIVE_COLOR, alpha=0.55)
    return error_map


def draw_heatmap(image: np.ndarray, heatmap: np.ndarray) -> np.ndarray:
    """Blend an (h, w) ``heatmap`` of values in [0, 1] with a copy of ``image``."""
    height, width = image.shape[:2]
    intensities = cv2.resize(np.rint(255 * heatmap.clip(0, 1)).astype(np.uint8), (width, height))
    colors = cv2.cvtColor(cv2.applyColorMap(intensities, cv2.COLORMAP_TURBO), cv2.COLOR_BGR2RGB)
    return cv2.addWeighted(image, 0.4, colors, 0.6, 0)


def create_thumbnail(image: np.ndarray, size: int) -> np.ndarray:
    """Resize ``image`` so that its longer side is ``size`` pixels."""
    height, width = image.shape[:2]
    scale = size / max(height, width)
    output_size = (max(1, round(width * scale)), max(1, round(height * scale)))
    interpolation = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    return cv2.resize(image, output_size, interpolation=interpolation)


def draw_image_grid(
    rows: Sequence[Sequence[tuple[str, np.ndarray]]], tile_size: int = 224
) -> np.ndarray:
    """Arrange captioned images in a grid.

    Args:
        rows: For each row, its (caption, image) pairs.
        tile_size: The length in pixels to which the longer side of each image is resized.
    """
    cell_height = tile_size + CAPTION_HEIGHT + TILE_SPACING
    cell_width = tile_size + TILE_SPACING
    column_count = max(len(row) for row in rows)
    grid_shape = (len(rows) * cell_height, column_count * cell_width, 3)
    grid = np.full(grid_shape, GRID_BACKGROUND_LEVEL, np.uint8)
    for row_index, row in enumerate(rows):
        for column_index, (caption, image) in enumerate(row):
            top, left = row_index * cell_height, column_index * cell_width
            cell = grid[top : top + cell_height, left : left + tile_size]
            thumbnail = create_thumbnail(image, tile_size)
            height, width = thumbnail.shape[:2]
            cell[CAPTION_HEIGHT : CAPTION_HEIGHT + height, :width] = thumbnail
            ascii_caption = caption.encode("ascii", "replace").decode()
            cv2.putText(cell, ascii_caption, (2, 14), FONT, 0.42, CAPTION_COLOR, 1, cv2.LINE_AA)
    return grid


def _blend_color(image: np.ndarray, mask: np.ndarray, color: Sequence[int], alpha: float) -> None:
    """Alpha-blend ``color`` into ``image`` in place, where the uint8 ``mask`` is nonzero."""
    x, y, width, height = cv2.boundingRect(mask)
    if width:
        region = np.s_[y : y + height, x : x + width]
        blend_matrix = np.column_stack([np.eye(3) * (1 - alpha), np.multiply(color, alpha)])
        cv2.copyTo(cv2.transform(image[region], blend_matrix), mask[region], image[region])
