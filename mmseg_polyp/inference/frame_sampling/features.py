"""The per-frame measurements by which frames are selected."""

import cv2
import numpy as np
from scipy.special import entr, expit

ANALYSIS_SIZE = 256
DESCRIPTOR_SIZE = 12
# Sharpness compares second differences at a step of 1 pixel with those at this step.
COARSE_STEP = 4
# Pixels at or below this intensity are redacted, or too dark to label.
MAX_DARK_INTENSITY = 24
# Sharpness is the median over a grid of tiles, so that a few letters or highlights do not count.
GRID_SIZE = 8
MIN_TILE_COUNT = 6
# Added to the mean coarse second difference, so that the noise of a red-out is not detail.
CONTRAST_FLOOR = 5.0
# Below this coarse second difference after denoising, a frame shows nothing but noise.
MIN_SECOND_DIFFERENCE = 1.5


def create_analysis_image(tissue: np.ndarray) -> np.ndarray:
    """Resize (h, w, 3) RGB ``tissue`` to the size at which all frames are compared."""
    return cv2.resize(tissue, (ANALYSIS_SIZE, ANALYSIS_SIZE), interpolation=cv2.INTER_AREA)


def compute_sharpness(image: np.ndarray) -> float:
    """Return the ratio of fine to coarse detail in the direction in which it is lowest.

    A ratio depends little on contrast, and the lowest direction reveals motion blur.

    Args:
        image: The result of :func:`create_analysis_image`.

    Returns:
        A value from 0, for an image with no detail or almost no lit tissue, to about 1.
    """
    gray = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    # The edges of redacted regions are sharp in every frame.
    kernel = np.ones((2 * COARSE_STEP + 3,) * 2, np.uint8)
    mask = cv2.erode((gray > MAX_DARK_INTENSITY).view(np.uint8), kernel, borderValue=0)
    mask = _crop_shifted(mask, 0, 0).astype(np.float32)
    tissue_fractions = _average_tiles(mask)
    is_tissue_tile = tissue_fractions > 0.5
    if is_tissue_tile.sum() < MIN_TILE_COUNT:
        return 0.0
    denoised = cv2.GaussianBlur(gray.astype(np.float32), (0, 0), 2)
    structure = _average_tiles(
        _compute_second_difference(denoised, COARSE_STEP, COARSE_STEP) * mask
    )
    if np.median(structure[is_tissue_tile]) < MIN_SECOND_DIFFERENCE:
        return 0.0
    # Smoothing removes the sensor and codec noise, which a blurred frame has too.
    smoothed = cv2.GaussianBlur(gray.astype(np.float32), (0, 0), 0.7)
    ratios = []
    for x, y in ((1, 0), (0, 1), (1, 1), (1, -1)):
        fine, coarse = (
            _average_tiles(_compute_second_difference(smoothed, step * x, step * y) * mask)
            for step in (1, COARSE_STEP)
        )
        ratios.append(np.median((fine / (coarse + CONTRAST_FLOOR))[is_tissue_tile]))
    return float(min(ratios))


def compute_uncertainty(logits: np.ndarray) -> float:
    """Return the mean binary entropy of (h, w) ``logits``, in nats."""
    probabilities = expit(logits[::2, ::2])
    return float((entr(probabilities) + entr(1 - probabilities)).mean())


def compute_descriptor(image: np.ndarray) -> np.ndarray:
    """Return a unit vector whose dot product with another is the correlation of the thumbnails.

    Args:
        image: The result of :func:`create_analysis_image`.
    """
    size = (DESCRIPTOR_SIZE, DESCRIPTOR_SIZE)
    thumbnail = cv2.resize(image.astype(np.float32), size, interpolation=cv2.INTER_AREA)
    descriptor = (thumbnail - thumbnail.mean(axis=(0, 1))).ravel()
    return descriptor / max(float(np.linalg.norm(descriptor)), 1e-6)


def _crop_shifted(pixels: np.ndarray, x: int, y: int) -> np.ndarray:
    """Crop a margin of ``COARSE_STEP`` pixels, at the offset (x, y)."""
    top, left = COARSE_STEP + y, COARSE_STEP + x
    length = ANALYSIS_SIZE - 2 * COARSE_STEP
    return pixels[top : top + length, left : left + length]


def _compute_second_difference(gray: np.ndarray, x: int, y: int) -> np.ndarray:
    neighbor_sum = _crop_shifted(gray, x, y) + _crop_shifted(gray, -x, -y)
    return np.abs(neighbor_sum - 2 * _crop_shifted(gray, 0, 0))


def _average_tiles(values: np.ndarray) -> np.ndarray:
    return cv2.resize(values, (GRID_SIZE, GRID_SIZE), interpolation=cv2.INTER_AREA)
