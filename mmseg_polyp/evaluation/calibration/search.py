"""Select the best operating point of a sweep, and verify it with the postprocessor of ``test``."""

import logging
import math
import operator
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
import torch

from mmseg_polyp.errors import PolypError
from mmseg_polyp.streaming.postprocessor import FrameSegmentation, Postprocessor
from mmseg_polyp.utils.concurrency import map_in_threads, track_progress

from ..events import Timeline, reduce_events
from ..frame_table import FrameTable
from ..metrics.polyp_metric import aggregate_samples, pack_output
from ..protocols import SubsetResult, compute_nan_mean
from ..sample_scoring import SampleResult, score_sample
from .operating_point import (
    FALSE_ALARM_RATE,
    FALSE_EVENT_RATE,
    STILLS,
    VIDEO,
    OperatingPoint,
    ResolvedLimits,
)
from .recording import RecordedFrame
from .sweep import MIN_STILL_AREA, RuleGrid, SweepTotals, sweep_unit

logger = logging.getLogger("mmseg_polyp")

# A still image, or the frames of a clip in temporal order.
type Unit = list[RecordedFrame]
# Maps STILLS or VIDEO to the (T, R) estimates of "dice" and of each limited metric.
type Estimates = dict[str, dict[str, np.ndarray]]


class TradeOff(NamedTuple):
    """The estimated Dice of every operating point against one limited metric.

    Attributes:
        input_type: ``"stills"`` or ``"video"``.
        metric: The name of the limited metric.
        limit: Its maximum.
        values: Its (K,) estimates.
        dice: The (K,) estimates of Dice.
        selected: The value and the Dice of the selected operating point.
    """

    input_type: str
    metric: str
    limit: float
    values: np.ndarray
    dice: np.ndarray
    selected: tuple[float, float]


class Calibration(NamedTuple):
    """The output of :func:`search_operating_point`.

    Attributes:
        operating_point: The selected settings.
        subsets: Their results on each subset, as ``test`` computes them.
        scores: Their scores on all ``"stills"`` and on all ``"video"``.
        limits: The limits that those scores satisfy, with the same keys.
        trade_offs: One for each limit.
    """

    operating_point: OperatingPoint
    subsets: dict[str, SubsetResult]
    scores: dict[str, dict[str, float]]
    limits: ResolvedLimits
    trade_offs: list[TradeOff]


def search_operating_point(
    frames: Iterable[RecordedFrame],
    current: OperatingPoint,
    limits: ResolvedLimits,
    min_duration: float,
    fps: float | None = None,
    align_corners: bool = False,
) -> Calibration:
    """Find the operating point with the best Dice under ``limits``.

    Still images and video share the threshold, and each has its own rule. If only one of them has
    a limit, a still rule is derived from the track rule, or the ``current`` track rule stays.

    Args:
        frames: The validation frames. Those of each clip are in temporal order.
        current: The model's operating point.
        limits: See :func:`resolve_limits`.
        min_duration: See :func:`compute_event_scores`.
        fps: The frame rate of the clips that have no frame times.
        align_corners: See ``Postprocessor``.

    Raises:
        PolypError: If no operating point satisfies ``limits``.
    """
    units = _group_units(frames)
    grid = RuleGrid(current)
    estimates = _estimate_scores(units, grid, limits, min_duration, fps)
    estimate_limits = {input_type: dict(maxima) for input_type, maxima in limits.items()}
    while True:
        threshold_index, rule_indices = _select_indices(estimates, estimate_limits, grid, limits)
        threshold = grid.thresholds[threshold_index]
        track_rule = current.track_rule
        if VIDEO in rule_indices:
            track_rule = grid.get_track_rule(rule_indices[VIDEO], threshold)
        still_index = rule_indices[STILLS if STILLS in rule_indices else VIDEO]
        point = OperatingPoint(threshold, track_rule, grid.get_still_rule(still_index, threshold))
        samples = _score_units(list(chain(*units.values())), point, align_corners)
        subsets = aggregate_samples(samples, min_duration, fps)
        scores = _pool_subsets(subsets.values())

        trade_offs = []
        is_within_limits = True
        for input_type, maxima in limits.items():
            index = (threshold_index, rule_indices[input_type])
            dice = estimates[input_type]["dice"]
            for metric, limit in maxima.items():
                values, actual = estimates[input_type][metric], scores[input_type][metric]
                selected = (float(values[index]), float(dice[index]))
                trade_offs.append(
                    TradeOff(input_type, metric, limit, values.ravel(), dice.ravel(), selected)
                )
                if actual > limit:
                    # The estimate was too low, so the next selection needs a lower one.
                    is_within_limits = False
                    estimate_limits[input_type][metric] = np.nextafter(values[index], -1)
        if is_within_limits:
            return Calibration(point, subsets, scores, limits, trade_offs)


def _group_units(frames: Iterable[RecordedFrame]) -> dict[str, list[Unit]]:
    clips: dict[tuple[str, str], Unit] = defaultdict(list)
    stills = []
    for frame in frames:
        if frame.sample.frame.clip:
            clips[frame.sample.subset_name, frame.sample.frame.clip].append(frame)
        else:
            stills.append([frame])
    return {VIDEO: list(clips.values()), STILLS: stills}


def _estimate_scores(
    units: Mapping[str, Sequence[Unit]],
    grid: RuleGrid,
    limits: ResolvedLimits,
    min_duration: float,
    fps: float | None,
) -> Estimates:
    counts_events = FALSE_EVENT_RATE in limits.get(VIDEO, {})
    timelines = {
        id(clip): Timeline(_get_labeled_columns(clip), min_duration, fps)
        for clip in (units[VIDEO] if counts_events else ())
    }

    def sweep_units(input_type: str, needs_untracked_dice: bool) -> SweepTotals:
        def sweep(unit: Unit) -> SweepTotals:
            run_finder = timelines[id(unit)].run_finder if id(unit) in timelines else None
            return sweep_unit(unit, grid, run_finder, needs_untracked_dice)

        totals = sweep_unit([], grid)
        for unit_totals in map_in_threads(sweep, units[input_type]):
            totals = SweepTotals(*map(operator.add, totals, unit_totals, strict=True))
        return totals

    logger.info(f"sweeping {math.prod(grid.shape)} operating points")
    stills = sweep_units(STILLS, needs_untracked_dice=False)
    video = sweep_units(VIDEO, STILLS in limits and not stills.polyp_unit_count)
    if stills.polyp_unit_count:
        still_dice = stills.dice_sum / stills.polyp_unit_count
    else:
        still_dice = video.untracked_dice_sum / video.polyp_unit_count
    if video.polyp_unit_count:
        video_dice = video.dice_sum / video.polyp_unit_count
    else:
        # A still image is the first frame of a track. Among equals, the lowest keep is preferred.
        video_dice = still_dice - 1e-9 * grid.keep_thresholds

    estimates: Estimates = {STILLS: {"dice": still_dice}, VIDEO: {"dice": video_dice}}
    for input_type, totals in ((STILLS, stills), (VIDEO, video)):
        if input_type in limits and not totals.polyp_unit_count:
            other_type = "video frames" if input_type == STILLS else STILLS
            logger.info(
                f"the {input_type} data has no polyp, so its rule is scored on {other_type}"
            )
        if totals.polyp_free_count:
            rate = totals.false_alarm_count / totals.polyp_free_count
            estimates[input_type][FALSE_ALARM_RATE] = rate
    if counts_events:
        minutes = sum(timeline.durations.sum() for timeline in timelines.values()) / 60
        estimates[VIDEO][FALSE_EVENT_RATE] = video.false_event_count / minutes
    return estimates


def _get_labeled_columns(clip: Unit) -> dict:
    return FrameTable.from_frames([f.sample.frame for f in clip if f.is_labeled]).columns


def _select_indices(
    estimates: Estimates, estimate_limits: ResolvedLimits, grid: RuleGrid, limits: ResolvedLimits
) -> tuple[int, dict[str, int]]:
    """Return the index of the best threshold, and of the best rule for each limited input type."""
    best_dice, best_indices = [], {}
    for input_type, maxima in estimate_limits.items():
        scores = estimates[input_type]
        is_allowed = np.all([scores[metric] <= limit for metric, limit in maxima.items()], axis=0)
        if input_type == STILLS:
            is_allowed &= grid.min_areas >= MIN_STILL_AREA
        # Rounding makes rules tie if they keep the same components. Fewer false alarms then win.
        dice = np.where(is_allowed, scores["dice"].round(12), -np.inf)
        keys = [scores[metric] for metric in maxima]
        best_indices[input_type] = np.lexsort([*keys, -dice])[:, 0]
        best_dice.append(np.where(dice.max(1) > 0, dice.max(1), -np.inf))
    total_dice = np.sum(best_dice, axis=0)
    if not np.isfinite(total_dice).any():
        descriptions = [
            f"{metric} <= {limit:g} on {input_type}"
            for input_type, maxima in limits.items()
            for metric, limit in maxima.items()
        ]
        raise PolypError(
            f"no operating point finds any polyp with {' and '.join(descriptions)}: raise the "
            "limit, or fine-tune the model with polyp-free frames"
        )
    # Among equal thresholds, the one nearest to 0.5 wins.
    threshold_index = int(np.lexsort([np.abs(np.subtract(grid.thresholds, 0.5)), -total_dice])[0])
    return threshold_index, {key: int(v[threshold_index]) for key, v in best_indices.items()}


def _score_units(
    units: Sequence[Unit], point: OperatingPoint, align_corners: bool
) -> Iterator[SampleResult]:
    def postprocess_frames() -> Iterator[tuple[RecordedFrame, FrameSegmentation]]:
        for unit in units:
            postprocessor = Postprocessor(
                point.threshold,
                point.track_rule if unit[0].sample.frame.clip else None,
                align_corners,
                upsample_with_torch=True,
                still_rule=point.still_rule,
            )
            for frame in unit:
                logits, gray = frame.read_arrays()
                segmentation = postprocessor.process_frame(logits, frame.view, gray)
                if frame.is_labeled:
                    yield frame, segmentation

    def score_frame(item: tuple[RecordedFrame, FrameSegmentation]) -> SampleResult:
        frame, segmentation = item
        probability = torch.from_numpy(segmentation.frame_logits).sigmoid()
        output = pack_output(probability, torch.from_numpy(segmentation.mask))
        return score_sample(frame.sample, output.numpy())

    frame_count = sum(frame.is_labeled for unit in units for frame in unit)
    return track_progress(map_in_threads(score_frame, postprocess_frames()), "scoring", frame_count)


def _pool_subsets(subsets: Iterable[SubsetResult]) -> dict[str, dict[str, float]]:
    """Compute the scores of all still images, and of all video, as if each were one subset."""
    subsets_by_type = defaultdict(list)
    for subset in subsets:
        subsets_by_type[VIDEO if subset.frames[0].clip else STILLS].append(subset)
    scores = {}
    for input_type, members in sorted(subsets_by_type.items()):
        frames = [frame for subset in members for unit in subset.get_units() for frame in unit]
        unit_dice = np.concatenate([subset.compute_unit_scores("dice") for subset in members])
        scores[input_type] = {"dice": compute_nan_mean(unit_dice)}
        for metric in ("detection_rate", FALSE_ALARM_RATE):
            scores[input_type][metric] = compute_nan_mean(frame.values[metric] for frame in frames)
        if all(subset.clip_events for subset in members):
            scores[input_type] |= reduce_events(chain(*(subset.clip_events for subset in members)))
    return scores
