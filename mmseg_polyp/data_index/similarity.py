"""Image similarity that tolerates a small camera translation."""

from functools import cache
from itertools import product

import cv2
import numpy as np

from mmseg_polyp.field_of_view.field_of_view import detect_field_of_view

THUMBNAIL_SIZE = 32
MAX_SHIFT = 6
SUBPIXEL_OFFSETS = (-0.5, -0.25, 0, 0.25, 0.5)
# A thumbnail whose high-pass standard deviation is below this has no texture to correlate.
MIN_TEXTURE_STD = 0.5
# Adjacent frames of a steady video score above the first, and unrelated frames below the second.
SIMILAR_THRESHOLD = 0.8
UNRELATED_THRESHOLD = 0.5
# In PolypGen and PraNet's split, no pair of frames of different patients exceeds 0.91 and 0.81.
DUPLICATE_INTENSITY_THRESHOLD = 0.95
DUPLICATE_HIGH_PASS_THRESHOLD = 0.87


def create_gray_thumbnail(image: np.ndarray) -> np.ndarray:
    """Downsample an (H, W, 3) RGB ``image`` to the (32, 32) grayscale thumbnail compared here."""
    gray = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    return cv2.resize(gray, (THUMBNAIL_SIZE, THUMBNAIL_SIZE), interpolation=cv2.INTER_AREA)


def crop_to_tissue(image: np.ndarray) -> np.ndarray:
    """Crop an (H, W, 3) RGB ``image`` to the center of the endoscope's field of view.

    The screen and the corners of the field of view are the same in all images of one hospital.
    """
    x, y, width, height = detect_field_of_view(image).tissue_box
    top, left = y + height // 8, x + width // 8
    center_crop = image[top : top + height * 3 // 4, left : left + width * 3 // 4]
    return center_crop if center_crop.size else image


def compute_similarity(first: np.ndarray, second: np.ndarray) -> float:
    """Return the maximum correlation, in [-1, 1], of the center of ``first`` with ``second``.

    Both are (32, 32) thumbnails. They are high-pass filtered, because most endoscopic frames have
    the same low-frequency shading.
    """
    similarity, _ = _find_best_shift(first, second)
    return similarity


def compute_texture_similarity(first: np.ndarray, second: np.ndarray) -> float:
    """Like :func:`compute_similarity`, but a strong edge counts no more than any other texture.

    Unrelated images may share one strong edge, such as the corner of a scope guide.
    """
    textures = []
    for thumbnail in (first, second):
        high_pass = _apply_high_pass(thumbnail)
        magnitude = np.abs(high_pass).mean()
        if magnitude < MIN_TEXTURE_STD:
            return 0.0
        textures.append(np.tanh(high_pass * (2 / magnitude)))
    template = textures[0][MAX_SHIFT:-MAX_SHIFT, MAX_SHIFT:-MAX_SHIFT]
    return float(cv2.matchTemplate(textures[1], template, cv2.TM_CCOEFF_NORMED).max())


def is_near_duplicate(first: np.ndarray, second: np.ndarray) -> bool:
    """Return whether two (32, 32) thumbnails differ only by a small shift or in brightness."""
    similarity, (shift_x, shift_y) = _find_best_shift(first, second)
    if similarity < SIMILAR_THRESHOLD:
        return False
    # The contours of two different polyps can match, so the entire overlap must correlate too.
    overlap = (
        slice(max(-shift_y, 0) + 1, THUMBNAIL_SIZE - max(shift_y, 0) - 1),
        slice(max(-shift_x, 0) + 1, THUMBNAIL_SIZE - max(shift_x, 0) - 1),
    )
    center = (THUMBNAIL_SIZE - 1) / 2
    shifted_patches = (
        cv2.getRectSubPix(
            second,
            (THUMBNAIL_SIZE, THUMBNAIL_SIZE),
            (center + shift_x + offset_x, center + shift_y + offset_y),
            patchType=cv2.CV_32F,
        )[overlap]
        for offset_x, offset_y in product(SUBPIXEL_OFFSETS, repeat=2)
    )
    first_patch = first[overlap].astype(np.float32)
    second_patch = max(shifted_patches, key=lambda patch: _compute_correlation(first_patch, patch))
    return (
        _compute_correlation(first_patch, second_patch) > DUPLICATE_INTENSITY_THRESHOLD
        and _compute_correlation(_apply_high_pass(first_patch), _apply_high_pass(second_patch))
        > DUPLICATE_HIGH_PASS_THRESHOLD
    )


def is_reoriented_duplicate(first: np.ndarray, second: np.ndarray) -> bool:
    """Like :func:`is_near_duplicate`, but also for flips and rotations by 90 degrees."""
    if is_near_duplicate(first, second):
        return True
    # At half the resolution, the correlation tolerates crops that differ by a pixel.
    coarse_first, coarse_second = (
        _apply_high_pass(
            cv2.resize(thumbnail, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        ).ravel()
        for thumbnail in (first, second)
    )
    correlations = coarse_second[_get_orientation_indices(THUMBNAIL_SIZE // 2)] @ coarse_first
    best_indices = _get_orientation_indices(THUMBNAIL_SIZE)[correlations.argmax()]
    if correlations.max() <= UNRELATED_THRESHOLD * np.linalg.norm(coarse_first) * np.linalg.norm(
        coarse_second
    ):
        return False
    return is_near_duplicate(first, second.ravel()[best_indices].reshape(second.shape))


@cache
def _get_orientation_indices(size: int) -> np.ndarray:
    """Return the (7, size * size) flat indices of the flips and rotations of a square image."""
    indices = np.arange(size * size).reshape(size, size)
    orientations = [np.rot90(base, count) for base in (indices, indices.T) for count in range(4)]
    return np.reshape(orientations[1:], (7, -1))


def _find_best_shift(first: np.ndarray, second: np.ndarray) -> tuple[float, tuple[int, int]]:
    """Return the similarity, and the shift (x, y) from ``first`` to ``second`` that attains it."""
    template = _apply_high_pass(first)[MAX_SHIFT:-MAX_SHIFT, MAX_SHIFT:-MAX_SHIFT]
    search_image = _apply_high_pass(second)
    if min(template.std(), search_image.std()) < MIN_TEXTURE_STD:
        return 0.0, (0, 0)
    correlations = cv2.matchTemplate(search_image, template, cv2.TM_CCOEFF_NORMED)
    _, similarity, _, (x, y) = cv2.minMaxLoc(correlations)
    return similarity, (x - MAX_SHIFT, y - MAX_SHIFT)


def _compute_correlation(first: np.ndarray, second: np.ndarray) -> float:
    return float(cv2.matchTemplate(first, second, cv2.TM_CCOEFF_NORMED)[0, 0])


def _apply_high_pass(gray: np.ndarray) -> np.ndarray:
    return gray - cv2.GaussianBlur(gray.astype(np.float32), (0, 0), 2)
