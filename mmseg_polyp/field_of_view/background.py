"""Model the background of a screen, on an (h, w, 3) RGB grid image."""

import cv2
import numpy as np

from .grid import copy_side_views, get_side_views, reduce_channel_max

NOISE_LEVEL = 7  # The intensity range of a uniform color after lossy compression.
TEXT_KERNEL = np.ones((5, 5), np.uint8)  # Thicker than any text stroke, so opening removes text.
MIN_PANEL_GRID_SIZE = 108  # A smaller image is too small for a legible side panel.
MAX_BACKGROUND_COLORS = 4


def compute_background_contrast(grid_image: np.ndarray) -> np.ndarray:
    """Return the (h, w) intensity difference between each cell and the most similar background."""
    differences = [
        reduce_channel_max(cv2.absdiff(grid_image, (*color.tolist(), 0)))
        for color in _find_background_colors(grid_image)
    ]
    contrast = np.minimum.reduce(differences)
    if min(contrast.shape) < MIN_PANEL_GRID_SIZE:
        return contrast
    for pixels, blurred, side_contrast in zip(
        copy_side_views(grid_image),
        copy_side_views(cv2.blur(grid_image, (3, 3))),
        get_side_views(contrast),
        strict=True,
    ):
        panel_contrast = _compute_left_panel_contrast(pixels, blurred)
        if panel_contrast.min() < 255 and _is_panel(panel_contrast):
            np.minimum(side_contrast, panel_contrast, out=side_contrast)
    return contrast


def compute_local_range(grid_image: np.ndarray) -> np.ndarray:
    """Return the (h, w) intensity range in the 3 x 3 neighborhood of each cell."""
    return reduce_channel_max(cv2.morphologyEx(grid_image, cv2.MORPH_GRADIENT, None))


def is_tissue_color(color: np.ndarray) -> np.ndarray:
    """Return whether each RGB value of a (3, ...) array is reddish, as tissue is."""
    return (color[0] > color[2] + 6) & (color[0] >= color[1])


def has_natural_color(grid_image: np.ndarray) -> bool:
    """Return whether part of the screen is reddish, which is false of gray or tinted video."""
    return bool(is_tissue_color(grid_image[::4, ::4].T.astype(np.int16)).mean() > 0.03)


def _find_background_colors(grid_image: np.ndarray) -> list[np.ndarray]:
    """Return black, and the non-tissue colors that fill large uniform areas."""
    local_range = compute_local_range(grid_image)
    if has_natural_color(grid_image):
        is_uniform = local_range[::2, ::2].ravel() <= 4
    else:
        # Color does not exclude gray or tinted tissue, so a background must be exactly uniform.
        is_uniform = cv2.dilate(local_range, TEXT_KERNEL)[::2, ::2].ravel() <= 1
    candidates = grid_image[::2, ::2].reshape(-1, 3).compress(is_uniform, 0).astype(np.int16)
    candidates = candidates[~is_tissue_color(candidates.T)]
    # White may be a specular highlight.
    candidates = candidates[(candidates[:, 0] < 235) | (candidates[:, 1] < 235)]
    colors = [np.zeros(3)]
    for _ in range(MAX_BACKGROUND_COLORS):
        bin_indices = (candidates >> 3) @ np.array([1024, 32, 1])
        in_largest_bin = bin_indices == np.bincount(bin_indices, minlength=1).argmax()
        if in_largest_bin.sum() < 0.01 * local_range.size / 4:
            break
        colors.append(np.rint(candidates[in_largest_bin].mean(0)))
        candidates = candidates[np.abs(candidates - colors[-1]).max(1) > NOISE_LEVEL]
    return colors


def _compute_left_panel_contrast(pixels: np.ndarray, blurred: np.ndarray) -> np.ndarray:
    """Return the (h, w) contrast with a left panel of any color that is constant along one axis."""
    contrast = np.full(pixels.shape[:2], 255, np.uint8)
    min_width = pixels.shape[1] // 12
    strip = blurred[::3, : pixels.shape[1] * 2 // 5]
    # Constant along x: each row has the color of its first cell.
    if _is_similar_color(strip[:, :min_width], strip[:, :1]).mean() > 0.75:
        contrast = _compute_color_distance(pixels, blurred[:, :1])
    # Constant along y: each column has its median color.
    column_colors = np.sort(strip, axis=0, kind="stable")[None, len(strip) // 2]
    is_uniform = _is_similar_color(strip, column_colors).mean(0) > 0.4
    width = np.count_nonzero(np.logical_and.accumulate(is_uniform))
    if width > min_width:
        distance = _compute_color_distance(pixels[:, :width], column_colors[:, :width])
        contrast[:, :width] = np.minimum(contrast[:, :width], distance)
    return contrast


def _is_panel(contrast: np.ndarray) -> bool:
    """Distinguish a panel from uniform tissue: it has only text, or ends at a long, sharp edge."""
    foreground = cv2.morphologyEx(
        (contrast > NOISE_LEVEL).view(np.uint8), cv2.MORPH_OPEN, TEXT_KERNEL
    )
    if not foreground.any():
        return True
    rows = np.flatnonzero(foreground.any(1) & (foreground[:, 0] == 0))
    first_columns = foreground.argmax(1)[rows]
    next_columns = np.minimum(first_columns + 1, contrast.shape[1] - 1)
    is_sharp = contrast[rows, next_columns] > 2 * NOISE_LEVEL
    row_counts = np.bincount(first_columns[is_sharp], minlength=2)
    return (row_counts[:-1] + row_counts[1:]).max() > 0.2 * min(contrast.shape)


def _compute_color_distance(pixels: np.ndarray, colors: np.ndarray) -> np.ndarray:
    """Compare (h, w, 3) ``pixels`` with (h, 1, 3) row colors or (1, w, 3) column colors."""
    colors = cv2.resize(colors, pixels.shape[1::-1], interpolation=cv2.INTER_NEAREST)
    return reduce_channel_max(cv2.absdiff(pixels, colors))


def _is_similar_color(pixels: np.ndarray, colors: np.ndarray) -> np.ndarray:
    return _compute_color_distance(pixels, colors) <= NOISE_LEVEL // 2
