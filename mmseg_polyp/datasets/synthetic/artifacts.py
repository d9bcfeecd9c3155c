"""Synthetic colonoscopy artifacts.

Each function takes an (H, W, 3) BGR uint8 image, a generator and a strength in [0, 1], and
returns a new image.
"""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator


def add_blur(image: np.ndarray, rng: Generator, strength: float) -> np.ndarray:
    """Apply linear motion blur and defocus."""
    radius = 1 + round(0.04 * strength * min(image.shape[:2]))
    kernel = np.zeros((2 * radius + 1, 2 * radius + 1), np.float32)
    angle = rng.uniform(0, np.pi)
    dx, dy = round(radius * np.cos(angle)), round(radius * np.sin(angle))
    cv2.line(kernel, (radius - dx, radius - dy), (radius + dx, radius + dy), 1)
    return cv2.GaussianBlur(cv2.filter2D(image, -1, kernel / kernel.sum()), (0, 0), 0.3 * radius)


def add_glare(image: np.ndarray, rng: Generator, strength: float) -> np.ndarray:
    """Overexpose one region."""
    alpha = _sample_ellipse_alpha(image, rng, radius=0.1 + 0.25 * strength, softness=0.5)
    return _blend_color(image, (255, 255, 255), alpha * min(1, 0.4 + 0.7 * strength))


def add_occlusion(image: np.ndarray, rng: Generator, strength: float) -> np.ndarray:
    """Cover one region with nearly opaque fluid."""
    color = (rng.uniform(20, 70), rng.uniform(70, 150), rng.uniform(130, 190))
    alpha = _sample_ellipse_alpha(image, rng, radius=0.08 + 0.25 * strength, softness=0.15)
    return _blend_color(image, color, 0.95 * alpha)


def add_bubbles(image: np.ndarray, rng: Generator, strength: float) -> np.ndarray:
    """Draw a cluster of translucent disks, each with a bright rim and a highlight."""
    short_side = min(image.shape[:2])
    cluster_center = rng.uniform(0.2, 0.8, 2) * image.shape[1::-1]
    overlay = image.copy()
    for _ in range(3 + round(25 * strength)):
        x, y = (round(value) for value in cluster_center + rng.normal(0, 0.13 * short_side, 2))
        radius = max(2, round(rng.uniform(0.015, 0.07) * short_side))
        cv2.circle(overlay, (x, y), radius, (150, 175, 205), -1, cv2.LINE_AA)
        cv2.circle(overlay, (x, y), radius, (235, 240, 250), 1 + radius // 8, cv2.LINE_AA)
        highlight_center = x - radius // 3, y - radius // 3
        cv2.circle(overlay, highlight_center, 1 + radius // 6, (255, 255, 255), -1, cv2.LINE_AA)
    return cv2.addWeighted(image, 0.45, overlay, 0.55, 0)


# The order determines which artifact a seed selects.
ARTIFACT_FUNCTIONS: dict[str, Callable[[np.ndarray, Generator, float], np.ndarray]] = {
    "blur": add_blur,
    "glare": add_glare,
    "occlusion": add_occlusion,
    "bubbles": add_bubbles,
}


def _sample_ellipse_alpha(
    image: np.ndarray, rng: Generator, radius: float, softness: float
) -> np.ndarray:
    """Return the (H, W) alpha of a random soft ellipse. ``radius`` is a fraction of the size."""
    y, x = np.mgrid[0:1:48j, 0:1:48j] - rng.uniform(0.2, 0.8, (2, 1, 1))
    angle = rng.uniform(0, np.pi)
    elongation = rng.uniform(1, 1.5)
    major_offset = x * np.cos(angle) + y * np.sin(angle)
    minor_offset = y * np.cos(angle) - x * np.sin(angle)
    distance = np.hypot(major_offset / elongation, minor_offset * elongation) / radius
    alpha = (0.5 + (1 - distance) / (2 * softness)).clip(0, 1)
    return cv2.resize(alpha.astype(np.float32), image.shape[1::-1])


def _blend_color(image: np.ndarray, color: tuple, alpha: np.ndarray) -> np.ndarray:
    overlay = cv2.add(np.zeros_like(image), (*color, 0))
    return cv2.blendLinear(image, overlay, 1 - alpha, alpha)
