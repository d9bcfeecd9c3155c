"""Detect lines of burnt-in text over the tissue, and cover them.

Thin strokes are grouped into horizontal lines. A logistic regression then separates text, whose
glyphs share a height and a contrast, from specular highlights and vessels.
``benchmarks/field_of_view_fit.py`` reproduces ``WEIGHTS`` and ``BIAS``.
"""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import cv2
import numpy as np

from .grid import Box, scale_box

MAX_WORKING_SIZE = 640  # Of the shorter side. A larger image is halved until it fits.
STROKE_KERNEL = np.ones((7, 7), np.uint8)  # Thicker than a stroke.
GAP_KERNEL = np.ones((1, 9), np.uint8)  # Wider than the gap between two glyphs.
# For bright and for dark text. Vessels are dark, so dark text needs more contrast.
MIN_STROKE_CONTRASTS = {cv2.MORPH_TOPHAT: 16, cv2.MORPH_BLACKHAT: 36}
LARGE_TEXT_SCALE = 3  # The downsampling factor at which thick strokes are detected.
MIN_LINE_HEIGHT = 5
MAX_LINE_HEIGHT = 32
MIN_LINE_WIDTH = 14
MIN_STROKE_COUNT = 4
MAX_EXTENSION = 4  # Of a line on each side, in multiples of its height.
# The score that suffices for a word that is aligned with a detected line.
MIN_ALIGNED_SCORE = -6
# The intensity step and the fraction of such steps at which `detect_high_contrast_text` searches.
HIGH_CONTRAST = 40
MIN_EDGE_DENSITY = 0.17
WEIGHTS = {
    "height": -3.91,
    "aspect_ratio": 5.72,
    "contrast": 0.64,
    "contrast_spread": -15.82,
    "fill": 6.17,
    "stroke_density": 10.4,
    "verticality": -3.06,
    "slant": -2.9,
    "diagonality": 5.78,
    "column_variation": 14.03,
    "weakest_row": 2.13,
    "strongest_row": 5.14,
    "surroundings": -2.87,
    "full_height": 2.51,
    "full_height_spread": -2.53,
    "is_dark": 0.94,
    "is_large": -0.01,
}
BIAS = -29.76


class TextCandidate(NamedTuple):
    """A horizontal group of strokes.

    Attributes:
        box: The bounding box, in the pixels of the input.
        features: The classifier's inputs, by the keys of ``WEIGHTS``.
    """

    box: Box
    features: dict[str, float]


def extract_text_channel(image: np.ndarray) -> np.ndarray:
    """Return the (h, w) green channel of an (H, W, 3) image, at the working resolution.

    Text of any saturated color differs from tissue in green, which is not true of its luma.
    """
    channel = cv2.extractChannel(image, 1)
    while min(channel.shape) > MAX_WORKING_SIZE:
        channel = _downsample(channel, 2)
    return channel


def detect_text(channel: np.ndarray) -> list[Box]:
    """Return the boxes of the text lines in the (h, w) result of ``extract_text_channel``."""
    scores = [
        (box, BIAS + sum(weight * features[name] for name, weight in WEIGHTS.items()))
        for box, features in find_text_candidates(channel)
    ]
    lines = [box for box, score in scores if score > 0]
    words = [box for box, score in scores if MIN_ALIGNED_SCORE < score <= 0]
    lines += [word for word in words if any(_is_aligned(word, line) for line in lines)]
    # A line is often found at both scales, and as dark gaps between its bright strokes.
    distinct_lines: list[Box] = []
    for line in lines:
        if not is_covered(line, distinct_lines):
            distinct_lines.append(_extend_line(channel, line))
    return distinct_lines


def is_covered(line: Box, others: Iterable[Box]) -> bool:
    """Return whether ``cover_text`` covers all of ``line`` when it is given one of ``others``."""
    return any(
        other.y - other.height < line.y < other.y + other.height
        and _add_margin(other).intersect(line) == line
        for other in others
    )


def detect_high_contrast_text(channel: np.ndarray) -> list[Box]:
    """Run ``detect_text`` only where strong edges are dense, which in most frames is nowhere."""
    if min(channel.shape) < 64:
        return detect_text(channel)
    steps = cv2.absdiff(channel[::2, 2:], channel[::2, :-2])
    _, is_edge = cv2.threshold(steps, HIGH_CONTRAST, 255, cv2.THRESH_BINARY)
    # Each cell is 16 x 4 pixels of ``channel``, and each window is 5 x 2 cells.
    cells = cv2.resize(is_edge, None, fx=1 / 2, fy=1 / 2, interpolation=cv2.INTER_AREA)
    for _ in range(3):
        cells = cv2.resize(cells, None, fx=1 / 2, fy=1, interpolation=cv2.INTER_LINEAR)
    # Highlights are dense too, but rarely in all cells of a window.
    window_minima = cv2.erode(cv2.blur(cells, (2, 1)), np.ones((2, 4), np.uint8), borderValue=0)
    is_dense = (window_minima > 255 * MIN_EDGE_DENSITY).view(np.uint8)
    contours, _ = cv2.findContours(
        cv2.dilate(is_dense, np.ones((9, 11), np.uint8)), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
    )
    lines = []
    for contour in contours:
        region = scale_box(Box(*cv2.boundingRect(contour)), cells.shape, channel.shape)
        lines += [line.translate(*region[:2]) for line in detect_text(channel[region.slices])]
    return lines


def cover_text(image: np.ndarray, lines: Iterable[Box]) -> None:
    """Replace each of ``lines`` in an (H, W, 3) ``image`` by its local mean color, in place."""
    bounds = Box.from_array(image)
    for line in lines:
        box = _add_margin(line).intersect(bounds)
        if box.area:
            # One sample for about three glyphs cannot be inverted.
            sample_count = max(box.width // (2 * line.height), 1)
            rows = image[box.slices][:: max(box.height // 5, 1)]
            colors = cv2.resize(rows, (sample_count, 1), interpolation=cv2.INTER_AREA)
            image[box.slices] = cv2.resize(colors, (box.width, 1))


def find_text_candidates(channel: np.ndarray) -> Iterator[TextCandidate]:
    """Yield the groups of bright or dark strokes in an (h, w) ``channel``, at two scales."""
    if min(channel.shape) < LARGE_TEXT_SCALE * MIN_LINE_HEIGHT:
        return
    for pixels in (channel, _downsample(channel, LARGE_TEXT_SCALE)):
        for operation, min_contrast in MIN_STROKE_CONTRASTS.items():
            contrast = cv2.morphologyEx(pixels, operation, STROKE_KERNEL)
            for box, features in _find_stroke_groups(contrast, min_contrast):
                features["is_dark"] = float(operation == cv2.MORPH_BLACKHAT)
                features["is_large"] = float(pixels is not channel)
                yield TextCandidate(scale_box(box, pixels.shape, channel.shape), features)


def _find_stroke_groups(contrast: np.ndarray, min_contrast: int) -> Iterator[TextCandidate]:
    """Yield the lines of strokes in the (h, w) ``contrast`` of pixels with their surroundings."""
    _, mask = cv2.threshold(contrast, min_contrast, 1, cv2.THRESH_BINARY)
    # The texture beside a stroke is much weaker than the stroke.
    half_peak = cv2.dilate(contrast, STROKE_KERNEL) // 2
    mask &= contrast > half_peak
    groups = cv2.morphologyEx(mask, cv2.MORPH_CLOSE, GAP_KERNEL)
    groups = cv2.erode(groups, np.ones((2, MIN_LINE_WIDTH - 1), np.uint8))
    groups = cv2.dilate(groups, np.ones((3, MIN_LINE_WIDTH - 1), np.uint8))
    contours, _ = cv2.findContours(groups, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    for x, y, width, height in map(cv2.boundingRect, contours):
        if height < MIN_LINE_HEIGHT or width < MIN_LINE_WIDTH:
            continue
        group = Box(x, max(y - 2, 0), width, height + 3)
        for line in _split_lines(mask, group):
            yield TextCandidate(line, _compute_line_features(contrast, mask, line))


def _split_lines(mask: np.ndarray, group: Box) -> Iterator[Box]:
    """Yield the runs of rows of ``group`` that cross many strokes of an (h, w) ``mask``."""
    strokes = mask[group.slices]
    stroke_counts = (strokes[:, 1:] > strokes[:, :-1]).sum(1).tolist()
    if max(stroke_counts) < MIN_STROKE_COUNT:
        return
    min_count = max(0.3 * max(stroke_counts), 2)
    top = 0
    for row, count in enumerate([*stroke_counts, 0]):
        if count >= min_count:
            continue
        if MIN_LINE_HEIGHT <= row - top <= MAX_LINE_HEIGHT:
            x, _, width, height = cv2.boundingRect(strokes[top:row])
            if width >= max(1.4 * height, MIN_LINE_WIDTH):
                yield Box(group.x + x, group.y + top, width, height)
        top = row + 1


def _compute_line_features(contrast: np.ndarray, mask: np.ndarray, line: Box) -> dict[str, float]:
    x, y, width, height = line
    strokes = mask[line.slices]
    values = contrast[line.slices].astype(np.float32)
    mean_value = cv2.mean(values)[0]
    stroke_area = cv2.countNonZero(strokes)
    stroke_mean, stroke_std = (value.item() for value in cv2.meanStdDev(values, mask=strokes))
    row_means = cv2.reduce(values, 1, cv2.REDUCE_AVG).ravel().tolist()
    above, below = (
        cv2.mean(rows)[0] if rows.size else 0.0
        for rows in (
            contrast[max(y - 3, 0) : max(y - 1, 0), x : x + width],
            contrast[y + height + 1 : y + height + 3, x : x + width],
        )
    )
    # The peak contrast in the upper, middle and lower third of each glyph-sized window.
    peaks = cv2.dilate(values, np.ones((height // 3, height), np.uint8))
    peaks = peaks[[height // 6, height // 2, height - 1 - height // 6]]
    min_peaks = peaks.min(0)
    peak_mean, peak_std = (value.item() for value in cv2.meanStdDev(min_peaks))

    def measure_step(first: np.ndarray, second: np.ndarray) -> float:
        return cv2.norm(first, second, cv2.NORM_L1) / first.size + 0.1

    horizontal_step = measure_step(values[:, 1:], values[:, :-1])
    vertical_step = measure_step(values[1:], values[:-1])
    falling_step = measure_step(values[1:, 1:], values[:-1, :-1])
    rising_step = measure_step(values[1:, :-1], values[:-1, 1:])
    column_variation = cv2.meanStdDev(cv2.reduce(values, 0, cv2.REDUCE_AVG))[1].item()
    return {
        "height": math.log(height),
        "aspect_ratio": math.log(width / height),
        "contrast": math.log(stroke_mean),
        "contrast_spread": stroke_std / stroke_mean,
        "fill": math.log(stroke_area / line.area),
        "stroke_density": math.log(horizontal_step * height / stroke_mean),
        "verticality": math.log(horizontal_step / vertical_step),
        "slant": abs(math.log(falling_step / rising_step)),
        "diagonality": (falling_step + rising_step) / (horizontal_step + vertical_step),
        "column_variation": column_variation / mean_value,
        "weakest_row": min(row_means) / mean_value,
        "strongest_row": max(row_means) / mean_value,
        "surroundings": math.log((above + below) / mean_value + 0.1),
        "full_height": peak_mean / stroke_mean,
        "full_height_spread": peak_std / stroke_mean,
    }


def _add_margin(line: Box) -> Box:
    """Expand ``line`` to include punctuation, ascenders, descenders and outlines."""
    return line.expand(math.ceil(0.7 * line.height), math.ceil(0.4 * line.height))


def _extend_line(channel: np.ndarray, line: Box) -> Box:
    """Extend ``line`` over the adjacent glyphs, which may be too faint or isolated to detect."""
    window = line.expand(MAX_EXTENSION * line.height, 0).intersect(Box.from_array(channel))
    start = line.x - window.x
    kernel = np.ones((1, max(line.height // 4, 3)), np.uint8)
    gradient = cv2.morphologyEx(channel[window.slices], cv2.MORPH_GRADIENT, kernel)
    steps = cv2.reduce(gradient, 0, cv2.REDUCE_AVG)
    line_step = cv2.mean(steps[:, start : start + line.width])[0]
    is_glyph = (steps > max(0.55 * line_step, MIN_STROKE_CONTRASTS[cv2.MORPH_TOPHAT])).view(
        np.uint8
    )
    is_glyph[:, start : start + line.width] = 1
    gap_kernel = np.ones((1, line.height | 1), np.uint8)
    is_joined = cv2.morphologyEx(
        np.pad(is_glyph[0], line.height)[None], cv2.MORPH_CLOSE, gap_kernel
    )
    gaps = np.flatnonzero(is_joined == 0) - line.height
    left, right = int(gaps[gaps < start].max()) + 1, int(gaps[gaps > start].min())
    return line._replace(x=window.x + left, width=right - left)


def _is_aligned(word: Box, line: Box) -> bool:
    """Return whether ``word`` continues ``line``, or starts another line of its paragraph."""
    if not 0.6 < word.height / line.height < 1.6:
        return False
    if abs(word.y + word.height - line.y - line.height) <= 0.25 * line.height:
        return word.intersect(line.expand(4 * line.height, 0)).area > 0
    return abs(word.x - line.x) <= 0.5 * line.height and abs(word.y - line.y) < 6 * line.height


def _downsample(channel: np.ndarray, factor: int) -> np.ndarray:
    """Average blocks of ``factor`` x ``factor`` pixels. OpenCV is fast if they divide the size."""
    height, width = channel.shape[0] // factor, channel.shape[1] // factor
    blocks = channel[: height * factor, : width * factor]
    return cv2.resize(blocks, (width, height), interpolation=cv2.INTER_AREA)
