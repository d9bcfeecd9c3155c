"""Reuse the text detections of a video's keyframes, because burnt-in text does not move."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from .grid import Box, scale_box
from .text import detect_text, extract_text_channel, is_covered

KEYFRAME_INTERVAL = 10
KEYFRAME_COUNT = 4  # The number of recent keyframes whose text stays covered.


class TextKeyframe:
    """The text of one frame. It is detected on first use, so only overlays pay for it.

    Args:
        image: The (H, W, 3) RGB frame.
        box: The part of the frame to search.
    """

    def __init__(self, image: np.ndarray, box: Box):
        self.box = box
        self._channel = extract_text_channel(image[box.slices])

    @cached_property
    def lines(self) -> list[Box]:
        """The boxes of the text lines, in the coordinates of the frame."""
        box, channel = self.box, self._channel
        return [
            scale_box(line, channel.shape, (box.height, box.width)).translate(box.x, box.y)
            for line in detect_text(channel)
        ]


class TextHistory:
    """The most recent keyframes of a video. It is immutable, so frames share it across threads.

    Args:
        keyframes: Up to ``KEYFRAME_COUNT`` keyframes, oldest first.
    """

    def __init__(self, keyframes: Sequence[TextKeyframe] = ()):
        self.keyframes = keyframes

    def add_keyframe(self, image: np.ndarray, box: Box) -> TextHistory:
        """Return a new history that ends with ``box`` of the (H, W, 3) RGB ``image``."""
        return TextHistory([*self.keyframes, TextKeyframe(image, box)][-KEYFRAME_COUNT:])

    @cached_property
    def lines(self) -> list[Box]:
        """The lines of the last keyframe, and those on which two earlier keyframes agree.

        The latter stay covered while they fade out, or while a highlight prevents their detection.
        """
        lines = list(self.keyframes[-1].lines)
        for index, keyframe in enumerate(self.keyframes[:-1]):
            later_lines = [line for later in self.keyframes[index + 1 :] for line in later.lines]
            for line in keyframe.lines:
                if not is_covered(line, lines) and _has_overlap(line, later_lines):
                    lines.append(line)
        return lines


def _has_overlap(line: Box, others: Sequence[Box]) -> bool:
    min_area = line.area / 2
    return any(
        abs(other.y - line.y) < line.height and line.intersect(other).area > min_area
        for other in others
    )
