"""Distinguish tissue from footage outside the body, by logistic regression on image statistics.

Tissue is lit from the lens, so it has smooth shading, specular highlights and little variation in
hue. Faces and rooms have sharp edges, thin dark structures and regions of unrelated colors.
``benchmarks/field_of_view_fit.py`` reproduces ``WEIGHTS`` and ``BIAS``.
"""

import cv2
import numpy as np

from .background import compute_local_range, is_tissue_color
from .grid import reduce_channel_max, scale_box
from .text import cover_text, detect_text, extract_text_channel

THUMBNAIL_SIZE = 96
WEIGHTS = {
    "dark_details": 6.04,
    "dark_regions": -3.57,
    "bright_details": -4.31,
    "bright_regions": 3.34,
    "weak_gradient": 4.78,
    "strong_gradient": -3.54,
    "peak_gradient": -2.95,
    "shading": 18.24,
    "coherence": 12.78,
    "axis_alignment": -6.12,
    "redness": 9.03,
    "red_spread": 1.6,
    "blue_spread": -1.44,
    "is_gray": 1.99,
}
BIAS = 1.59
# Covering text raises the score of any image, so it must then be well above 0.
MIN_COVERED_SCORE = 3

# The corners of a field of view are black or contain text, so only this disk is measured.
_DISK_MASK = cv2.circle(np.zeros((THUMBNAIL_SIZE,) * 2, np.uint8), (48, 48), 42, 1, -1)
_LOG_TABLE = np.log(np.arange(256, dtype=np.float32) + 20)


def compute_tissue_score(image: np.ndarray) -> float:
    """Score an (H, W, 3) RGB crop of a field of view. It is tissue if the score is positive."""
    features = compute_tissue_features(image)
    score = float(BIAS + sum(weight * features[name] for name, weight in WEIGHTS.items()))
    # A strong tint hides the redness of tissue, as grayscale does.
    red, green, *_ = cv2.mean(image[::8, ::8])
    if red < 0.7 * green:
        score += WEIGHTS["is_gray"]
    return score


def is_tissue_behind_text(image: np.ndarray) -> bool:
    """Return whether an (H, W, 3) RGB crop has a low score only because of burnt-in text."""
    if not is_tissue_color(np.array(cv2.mean(image))):
        return False
    channel = extract_text_channel(image)
    lines = [scale_box(line, channel.shape, image.shape) for line in detect_text(channel)]
    # A document is mostly text.
    if not 0 < sum(line.area for line in lines) < 0.2 * image.shape[0] * image.shape[1]:
        return False
    covered = image.copy()
    cover_text(covered, lines)
    return compute_tissue_score(covered) > MIN_COVERED_SCORE


def compute_tissue_features(image: np.ndarray) -> dict[str, float]:
    """Compute the classifier's inputs for an (H, W, 3) RGB crop, by the keys of ``WEIGHTS``."""
    # Bilinear sampling at twice the size, then averaging, approximates an area resize faster.
    thumbnail = cv2.resize(image, (2 * THUMBNAIL_SIZE,) * 2)
    thumbnail = cv2.resize(thumbnail, (THUMBNAIL_SIZE,) * 2, interpolation=cv2.INTER_AREA)
    mask = _exclude_graphics(thumbnail)
    # Opening removes specular highlights and text.
    diffuse = cv2.morphologyEx(thumbnail, cv2.MORPH_OPEN, None)
    intensity = reduce_channel_max(diffuse)
    white_level = _compute_quantile(intensity[mask.view(bool)], 0.9) + 8

    def measure_residual(pixels: np.ndarray, operation: int, size: int) -> float:
        residual = cv2.morphologyEx(pixels, operation, np.ones((size, size), np.uint8))
        return _compute_log(cv2.mean(residual, mask)[0] / white_level)

    is_lit = mask.view(bool) & (intensity >= 0.2 * (white_level - 8))
    return {
        "dark_details": measure_residual(reduce_channel_max(thumbnail), cv2.MORPH_BLACKHAT, 3),
        "dark_regions": measure_residual(intensity, cv2.MORPH_BLACKHAT, 15),
        "bright_details": measure_residual(intensity, cv2.MORPH_TOPHAT, 7),
        "bright_regions": measure_residual(intensity, cv2.MORPH_TOPHAT, 15),
        **_compute_gradient_features(intensity / np.float32(white_level), mask),
        **_compute_color_features(diffuse, is_lit),
    }


def _exclude_graphics(thumbnail: np.ndarray) -> np.ndarray:
    """Return ``_DISK_MASK`` without uniform graphics, such as a scope guide, and their edges."""
    is_uniform = compute_local_range(thumbnail) <= 3
    is_uniform &= cv2.subtract(thumbnail[..., 0], thumbnail[..., 1]) <= 3
    graphics = cv2.dilate(cv2.erode(is_uniform.view(np.uint8), None), np.ones((13, 13), np.uint8))
    mask = cv2.subtract(_DISK_MASK, graphics)
    return mask if cv2.countNonZero(mask) > 0.6 * cv2.countNonZero(_DISK_MASK) else _DISK_MASK


def _compute_gradient_features(intensity: np.ndarray, mask: np.ndarray) -> dict[str, float]:
    """Measure the edges of an (h, w) float32 ``intensity``, in which white is about 1."""
    log_intensity = cv2.log(intensity + 0.15)
    dx = cv2.Sobel(log_intensity, -1, 1, 0, scale=1 / 8)
    dy = cv2.Sobel(log_intensity, -1, 0, 1, scale=1 / 8)
    magnitude = cv2.magnitude(dx, dy)
    magnitudes = np.sort(magnitude[mask.view(bool)])
    mean_magnitude = magnitudes.mean() + 2e-4
    # The gradient at twice its angle, for which opposite directions are equal.
    cosine, sine = dx * dx - dy * dy, 2 * dx * dy
    shading = cv2.magnitude(cv2.blur(dx, (15, 15)), cv2.blur(dy, (15, 15)))
    coherence = cv2.magnitude(cv2.blur(cosine, (5, 5)), cv2.blur(sine, (5, 5)))
    axis_alignment = (cosine * cosine - sine * sine) / (magnitude * magnitude * magnitude + 1e-9)
    return {
        "weak_gradient": _compute_log(magnitudes[len(magnitudes) // 10]),
        "strong_gradient": _compute_log(magnitudes[len(magnitudes) * 9 // 10]),
        "peak_gradient": _compute_log(magnitudes[len(magnitudes) * 97 // 100]),
        "shading": cv2.mean(shading, mask)[0] / mean_magnitude,
        "coherence": cv2.mean(coherence, mask)[0] / (np.square(magnitudes).mean() + 2e-6),
        "axis_alignment": cv2.mean(axis_alignment, mask)[0] / mean_magnitude,
    }


def _compute_color_features(thumbnail: np.ndarray, is_lit: np.ndarray) -> dict[str, float]:
    """Measure the log chromaticity where ``is_lit``. A tint changes its median, not its spread."""
    red, green, blue = (cv2.LUT(channel, _LOG_TABLE)[is_lit] for channel in cv2.split(thumbnail))
    red_green, green_blue = red - green, green - blue
    redness = _compute_quantile(red_green, 0.5)
    red_spread = _compute_quantile(np.abs(red_green - redness), 0.5)
    blue_spread = _compute_quantile(np.abs(green_blue - _compute_quantile(green_blue, 0.5)), 0.5)
    return {
        "redness": min(max(redness, 0), 0.5),
        "red_spread": _compute_log(red_spread, offset=0.02),
        "blue_spread": _compute_log(blue_spread, offset=0.02),
        "is_gray": float(np.abs(red_green).mean() + np.abs(green_blue).mean() < 0.03),
    }


def _compute_quantile(values: np.ndarray, fraction: float) -> float:
    """Return a quantile of 1-D ``values``, several times faster than ``np.quantile``."""
    return float(np.sort(values.astype(np.float32))[int(fraction * len(values))])


def _compute_log(value: float, offset: float = 0.003) -> float:
    return float(np.log(value + offset))
