"""Temporal hysteresis over the connected components of a video's logits. Torch-free."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from mmseg_polyp.errors import ConfigError

from .components import MAX_CONFIDENCE, probability_to_logit, select_components, suppress_pixels
from .motion import DEFAULT_SCENE_CUT_THRESHOLD, MotionEstimator, resize_flow, warp_image

MAX_LOGIT = 12.0  # Larger logits are hardly distinguishable as float32 probabilities.
MAX_TIMEOUT_FRAMES = 254  # The time to live, timeout_frames + 1, is stored as uint8.

# The keys are stored in configs, model files and ONNX files.
_FIELD_NAMES_BY_KEY = {
    "start": "start_threshold",
    "keep": "keep_threshold",
    "memory": "previous_weight",
    "patience": "timeout_frames",
    "cut": "scene_cut_threshold",
    "area": "min_area",
}


@dataclass(frozen=True)
class TrackRule:
    """The parsed ``test_cfg.tracks`` of a model.

    A connected component is kept if its peak exceeds ``start_threshold``, or if it exceeds
    ``keep_threshold`` on an active track.

    Attributes:
        start_threshold: Key ``start``. The probability that starts a track.
        keep_threshold: Key ``keep``. The probability that continues an active track.
        previous_weight: Key ``memory``. The weight of the previous frame's logits, warped by
            optical flow, in the moving average of the logits.
        timeout_frames: Key ``patience``. The number of frames for which a track stays active
            after its last component.
        scene_cut_threshold: Key ``cut``. The mean absolute difference in gray levels, after
            warping, above which a frame starts a new scene.
        min_area: Key ``area``. The minimum area of a component that starts a track, as a fraction
            of the network's input.
    """

    start_threshold: float
    keep_threshold: float
    previous_weight: float = 0.25
    timeout_frames: int = 1
    scene_cut_threshold: float = DEFAULT_SCENE_CUT_THRESHOLD
    min_area: float = 0.0

    @classmethod
    def from_test_cfg(cls, test_cfg: Mapping | None) -> TrackRule | None:
        """Parse the ``tracks`` entry of a segmentor's ``test_cfg``. Return None if it has none."""
        return cls.from_dict((test_cfg or {}).get("tracks"))

    @classmethod
    def from_dict(cls, options: Mapping | None) -> TrackRule | None:
        """Parse the value of ``test_cfg.tracks``. Return None if it is None or empty.

        Raises:
            ConfigError: If a key is unknown or missing, or a value is out of range.
        """
        if not options:
            return None
        try:
            rule = cls(**{_FIELD_NAMES_BY_KEY[key]: options[key] for key in options})
            if rule._is_valid():
                return rule
        except KeyError, TypeError:
            pass
        raise ConfigError(
            f"test_cfg.tracks needs 0 < keep <= start < {MAX_CONFIDENCE}. Its optional keys "
            f"are memory (in [0, 1)), patience (0 to {MAX_TIMEOUT_FRAMES} frames), cut, and "
            f"area (a fraction of the view, in [0, 1)). Got {options}"
        )

    def to_dict(self) -> dict[str, Any]:
        """Serialize the rule with the keys of ``test_cfg.tracks``."""
        options = {key: getattr(self, name) for key, name in _FIELD_NAMES_BY_KEY.items()}
        # Readers of format 2 reject this key.
        if not self.min_area:
            del options["area"]
        return options

    def _is_valid(self) -> bool:
        return (
            0 < self.keep_threshold <= self.start_threshold < MAX_CONFIDENCE
            and 0 <= self.previous_weight < 1
            and 0 <= self.min_area < 1
            and self.timeout_frames in range(MAX_TIMEOUT_FRAMES + 1)
        )


class Tracker:
    """Apply a ``TrackRule`` to one video. It is causal, and stores only the previous frame.

    Args:
        rule: The thresholds and the timeout of tracks.
        threshold: The probability above which a pixel is foreground.

    Attributes:
        motion: Holds the scene cut flag of the latest frame.
        smoothed_logits: The (h, w) logits of the latest frame, with no component suppressed.
    """

    def __init__(self, rule: TrackRule, threshold: float):
        self.rule = rule
        self.motion = MotionEstimator(rule.scene_cut_threshold)
        self.smoothed_logits = np.empty((0, 0))
        self._logit_threshold = probability_to_logit(threshold)
        self._start_logit = probability_to_logit(rule.start_threshold)
        self._keep_logit = probability_to_logit(rule.keep_threshold)
        # For each pixel, the number of further frames for which its track is active.
        self._ttl = np.empty((0, 0))

    def update(self, gray: np.ndarray, logits: np.ndarray) -> np.ndarray:
        """Process the next frame.

        Args:
            gray: The (h, w) grayscale network input, in [0, 255].
            logits: Its (h, w) float32 foreground logits.

        Returns:
            The (h, w) smoothed logits, with rejected components just below the threshold.
        """
        # Most frames have no foreground and no active track, and need no optical flow.
        needs_flow = bool(logits.max() > self._logit_threshold or self._ttl.any())
        flow = self.motion.update(gray, needs_flow and self.smoothed_logits.shape == logits.shape)
        ttl = np.zeros(logits.shape, np.uint8)
        if flow is not None:
            flow = resize_flow(flow, logits.shape)
            ttl = warp_image(self._ttl, flow, cv2.INTER_NEAREST)
        logits = smooth_logits(logits, self.smoothed_logits, flow, self.rule.previous_weight)
        self.smoothed_logits = logits

        foreground = logits > self._logit_threshold
        is_kept = select_components(
            foreground,
            is_confident=logits > self._start_logit,
            min_area=self.rule.min_area,
            is_tracked=(ttl > 0) & (logits > self._keep_logit),
        )
        self._ttl = cv2.subtract(ttl, 1)
        self._ttl[is_kept] = self.rule.timeout_frames + 1
        return suppress_pixels(logits, foreground & ~is_kept, self._logit_threshold)


def smooth_logits(
    logits: np.ndarray, previous_logits: np.ndarray, flow: np.ndarray | None, previous_weight: float
) -> np.ndarray:
    """Clip (h, w) ``logits``, and average them with the warped ``previous_logits``.

    If the (h, w, 2) backward ``flow`` is None, they are only clipped.
    """
    logits = logits.clip(-MAX_LOGIT, MAX_LOGIT)
    if flow is None:
        return logits
    warped_logits = warp_image(previous_logits, flow)
    return cv2.addWeighted(logits, 1 - previous_weight, warped_logits, previous_weight, 0)
