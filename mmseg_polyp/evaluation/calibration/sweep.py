"""Estimate the scores of thousands of operating points in one pass over saved logits.

A rule keeps or suppresses whole connected components. So the components of a frame are measured
once for each threshold, and all rules are applied to those measurements as arrays. The estimates
differ slightly from ``test``, mainly because masks are compared at the network's size.

Shapes: T thresholds, R rules and C components.
"""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from mmseg_polyp.field_of_view.field_of_view import Box
from mmseg_polyp.fileio.masks import read_mask
from mmseg_polyp.streaming.components import probability_to_logit
from mmseg_polyp.streaming.motion import MotionEstimator, resize_flow, warp_image
from mmseg_polyp.streaming.still_rule import StillRule
from mmseg_polyp.streaming.tracker import TrackRule, smooth_logits

from ..functional.components import find_component_boxes, match_boxes
from ..functional.runs import RunFinder
from .operating_point import OperatingPoint
from .recording import RecordedFrame

THRESHOLDS = (0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8)
CONFIDENCES = (
    *(0.2, 0.5, 0.6, 0.7, 0.75, 0.8, 0.85, 0.9, 0.925, 0.95, 0.96, 0.97, 0.98, 0.985),
    *(0.99, 0.992, 0.994, 0.995, 0.996, 0.997, 0.9975, 0.998, 0.9985, 0.999, 0.9995, 0.9999),
)
MIN_STILL_AREA = 0.0002  # 13 pixels of an input of 256 x 256.
# Larger areas would suppress small polyps, of which validation data often has none.
MIN_AREAS = (0.0, MIN_STILL_AREA, 0.0005, 0.001)


class RuleGrid:
    """The operating points to sweep. They include the values of the ``current`` one.

    Attributes:
        thresholds: The T thresholds.
        start_thresholds: The (R,) ``start`` of each rule, which is a still rule's ``confidence``.
        keep_thresholds: The (R,) ``keep``.
        min_areas: The (R,) ``area``.
        template: Provides the options of the track rule that are not swept.
    """

    def __init__(self, current: OperatingPoint):
        self.template = current.track_rule or TrackRule(0.5, 0.5)
        still_rule = current.still_rule or StillRule()
        self.thresholds = sorted({*THRESHOLDS, current.threshold})
        confidences = sorted(
            {*CONFIDENCES, self.template.start_threshold, self.template.keep_threshold}
            | {still_rule.min_confidence or CONFIDENCES[0]}
        )
        min_areas = sorted({*MIN_AREAS, self.template.min_area, still_rule.min_area})
        rules = [
            rule for rule in product(confidences, confidences, min_areas) if rule[1] <= rule[0]
        ]
        self.start_thresholds, self.keep_thresholds, self.min_areas = np.array(rules).T
        self.start_logits, self.keep_logits = (
            np.array(list(map(probability_to_logit, values)), np.float32)
            for values in (self.start_thresholds, self.keep_thresholds)
        )

    @property
    def shape(self) -> tuple[int, int]:
        """(T, R)."""
        return len(self.thresholds), len(self.min_areas)

    def get_track_rule(self, rule_index: int, threshold: float) -> TrackRule:
        """Return a rule. A confidence below ``threshold`` has no effect, and is raised to it."""
        return replace(
            self.template,
            start_threshold=max(float(self.start_thresholds[rule_index]), threshold),
            keep_threshold=max(float(self.keep_thresholds[rule_index]), threshold),
            min_area=float(self.min_areas[rule_index]),
        )

    def get_still_rule(self, rule_index: int, threshold: float) -> StillRule:
        """Return the still rule that keeps the components with which that rule starts a track."""
        rule = self.get_track_rule(rule_index, threshold)
        return StillRule(rule.start_threshold, max(rule.min_area, MIN_STILL_AREA))


class SweepTotals(NamedTuple):
    """Sums over evaluation units. ``SweepTotals(*map(operator.add, a, b))`` merges two.

    Attributes:
        dice_sum: The (T, R) sum of the Dice of the units that contain a polyp.
        untracked_dice_sum: The same if every frame is processed as a still image.
        polyp_unit_count: The number of those units.
        false_alarm_count: The (T, R) number of polyp-free frames with any foreground.
        polyp_free_count: The number of polyp-free frames.
        false_event_count: The (T, R) number of false events.
    """

    dice_sum: np.ndarray
    untracked_dice_sum: np.ndarray
    polyp_unit_count: int
    false_alarm_count: np.ndarray
    polyp_free_count: int
    false_event_count: np.ndarray


class _GroundTruth(NamedTuple):
    """A mask in the pixels of the logits: (h, w) coverage, its full area, and (M, 4) boxes."""

    coverage: np.ndarray
    area: float
    boxes: np.ndarray


class _Components:
    """The connected components of (h, w) ``logits``, and which of them each rule keeps.

    Attributes:
        is_kept: (C, R). It is initialized as for a still image.
    """

    def __init__(self, logits: np.ndarray, logit_threshold: float, grid: RuleGrid):
        self._foreground = logits > logit_threshold
        label_count, self.label_map, stats, _ = cv2.connectedComponentsWithStats(
            self._foreground.view(np.uint8)
        )
        self._boxes, self._areas = stats[1:, :4], stats[1:, 4]
        self._indices = self.label_map[self._foreground] - 1
        self._logits = logits[self._foreground]
        peaks = self._find_peaks(self._indices, label_count - 1)
        is_large = self._areas[:, None] >= grid.min_areas * logits.size
        self.is_kept = (peaks[:, None] > grid.start_logits) & is_large

    def continue_tracks(
        self, earlier_label_map: np.ndarray, was_kept: np.ndarray, grid: RuleGrid
    ) -> None:
        """Also keep the components that exceed ``keep`` on a kept component of an earlier frame."""
        label_count = len(was_kept) + 1
        earlier_labels = earlier_label_map[self._foreground].astype(np.intp)
        peaks = self._find_peaks(
            self._indices * label_count + earlier_labels, len(self._areas) * label_count
        ).reshape(-1, label_count)[:, 1:]
        for index, earlier_index in np.argwhere(np.isfinite(peaks)):
            exceeds_keep = peaks[index, earlier_index] > grid.keep_logits
            self.is_kept[index] |= was_kept[earlier_index] & exceeds_keep

    def compute_dice(self, ground_truth: _GroundTruth) -> np.ndarray:
        """Compute the (R,) Dice of the kept components."""
        overlaps = np.bincount(self._indices, ground_truth.coverage[self._foreground])
        return 2 * (overlaps @ self.is_kept) / (self._areas @ self.is_kept + ground_truth.area)

    def find_false_components(self, ground_truth: _GroundTruth | None) -> np.ndarray:
        """Return (R,) whether any kept component is not a hit."""
        if ground_truth is None:
            return self.is_kept.any(0)
        return self.is_kept[~match_boxes(self._boxes, ground_truth.boxes)].any(0)

    def _find_peaks(self, group_indices: np.ndarray, group_count: int) -> np.ndarray:
        peaks = np.full(group_count, -np.inf, np.float32)
        np.maximum.at(peaks, group_indices, self._logits)
        return peaks


class _GridTracker:
    """``Tracker`` for one threshold and all the rules of ``grid``."""

    def __init__(self, threshold: float, grid: RuleGrid):
        self.logit_threshold = probability_to_logit(threshold)
        self._grid = grid
        self._smoothed_logits = np.empty((0, 0))
        # The warped label map and the is_kept of each recent frame, or None if it was empty.
        self._history: deque[tuple[np.ndarray, np.ndarray] | None] = deque(
            maxlen=grid.template.timeout_frames + 1
        )

    def needs_flow(self, peak_logit: float) -> bool:
        return peak_logit > self.logit_threshold or any(self._history)

    def update(self, logits: np.ndarray, flow: np.ndarray | None) -> _Components | None:
        weight = self._grid.template.previous_weight
        logits = self._smoothed_logits = smooth_logits(logits, self._smoothed_logits, flow, weight)
        components = self.find_components(logits)
        if flow is None:
            self._history.clear()
        for index, entry in enumerate(list(self._history)):
            if entry and flow is not None:
                entry = (warp_image(entry[0], flow, cv2.INTER_NEAREST), entry[1])
                self._history[index] = entry
                if components:
                    components.continue_tracks(*entry, self._grid)
        self._history.append(
            (components.label_map.astype(np.float32), components.is_kept) if components else None
        )
        return components

    def find_components(self, logits: np.ndarray) -> _Components | None:
        if logits.max() <= self.logit_threshold:
            return None
        return _Components(logits, self.logit_threshold, self._grid)


def sweep_unit(
    frames: Sequence[RecordedFrame],
    grid: RuleGrid,
    run_finder: RunFinder | None = None,
    needs_untracked_dice: bool = False,
) -> SweepTotals:
    """Estimate the scores of one still image, or of one clip under the ``sun-seg`` protocol.

    Args:
        frames: The frames, in temporal order.
        grid: The operating points.
        run_finder: That of the labeled ``frames``. If None, false events are not counted.
        needs_untracked_dice: Whether to compute ``untracked_dice_sum`` for a clip.
    """
    trackers = [_GridTracker(threshold, grid) for threshold in grid.thresholds]
    motion = MotionEstimator(grid.template.scene_cut_threshold)
    dice_sum, untracked_dice_sum, false_alarm_count = np.zeros((3, *grid.shape))
    polyp_count = polyp_free_count = 0
    false_component_flags = []
    previous_shape = None
    for frame in frames:
        logits, gray = frame.read_arrays()
        logits = frame.view.mask_logits(logits)
        if gray is None:
            all_components = [tracker.find_components(logits) for tracker in trackers]
        else:
            flow_flags = [tracker.needs_flow(logits.max()) for tracker in trackers]
            flow = motion.update(gray, any(flow_flags) and logits.shape == previous_shape)
            flow = None if flow is None else resize_flow(flow, logits.shape)
            previous_shape = logits.shape
            all_components = [
                tracker.update(logits, flow if needs_flow else None)
                for tracker, needs_flow in zip(trackers, flow_flags, strict=True)
            ]
        if not frame.is_labeled:
            continue

        ground_truth = _read_ground_truth(
            frame.sample.frame.mask_path, frame.view.box, logits.shape
        )
        has_false_component = np.zeros(grid.shape, bool)
        for index, components in enumerate(all_components):
            if components and (run_finder or not ground_truth):
                has_false_component[index] = components.find_false_components(ground_truth)
        if run_finder:
            false_component_flags.append(has_false_component)
        if frame.sample.frame.is_endpoint:
            continue
        if not ground_truth:
            polyp_free_count += 1
            false_alarm_count += has_false_component
            continue
        polyp_count += 1
        _add_dice(dice_sum, all_components, ground_truth)
        if needs_untracked_dice:
            all_components = [tracker.find_components(logits) for tracker in trackers]
            _add_dice(untracked_dice_sum, all_components, ground_truth)

    false_event_count = np.zeros(grid.shape)
    if run_finder:
        false_event_count += run_finder.find_run_starts(np.array(false_component_flags)).sum(0)
    return SweepTotals(
        dice_sum / max(polyp_count, 1),
        untracked_dice_sum / max(polyp_count, 1),
        min(polyp_count, 1),
        false_alarm_count,
        polyp_free_count,
        false_event_count,
    )


def _add_dice(
    dice_sum: np.ndarray, all_components: Sequence[_Components | None], ground_truth: _GroundTruth
) -> None:
    for index, components in enumerate(all_components):
        if components:
            dice_sum[index] += components.compute_dice(ground_truth)


def _read_ground_truth(path: str | None, box: Box, shape: tuple[int, ...]) -> _GroundTruth | None:
    """Map the ``box`` of a mask to logits of ``shape`` (h, w). Return None if it has no polyp."""
    mask = read_mask(Path(path)) if path else None
    if mask is None or not mask.any():
        return None
    scale = np.array([shape[1] / box.width, shape[0] / box.height])
    boxes = find_component_boxes(mask, cv2.boundingRect(mask)) - (box.x, box.y, 0, 0)
    coverage = cv2.resize(mask[box.slices] * np.uint8(255), shape[::-1], None, 0, 0, cv2.INTER_AREA)
    return _GroundTruth(
        coverage / np.float32(255), cv2.countNonZero(mask) * scale.prod(), boxes * np.tile(scale, 2)
    )
