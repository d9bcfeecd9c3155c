"""Event metrics: the polyps that are found, how soon, and the false events. Torch-free.

The functions take ``SubsetResult.columns``, so they also apply to saved results, with any
``min_duration``.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from mmseg_polyp.data_index.records import FrameRecord
from mmseg_polyp.errors import ConfigError, DatasetError

from .functional.components import FALSE_CONFIDENCE_KEY, HIT_CONFIDENCE_KEY
from .functional.runs import TIME_TOLERANCE, RunFinder, count_at_least

EVENT_METRICS = (
    "polyp_sensitivity",
    "early_polyp_sensitivity",
    "first_detection_s",
    "false_events_per_minute",
)
# The other entries of the result of reduce_events.
EVENT_DETAILS = (
    "first_detection_q1_s",
    "first_detection_q3_s",
    "first_detection_frames",
    "polyp_count",
    "false_event_count",
    "video_minutes",
)
DEFAULT_MIN_DURATION = 0.5
EARLY_SECONDS = 3.0
# Labeled frames that are further apart than this, and than min_duration, are not a video.
MAX_FRAME_INTERVAL = 1.0
POLYP_ID_SEPARATOR_PATTERN = re.compile(r"[;,|+&]")
MISSING_TIMES_HINT = "state fps or time in a manifest, or set fps (--fps)"

type Columns = Mapping[str, Any]


class PolypEvents(NamedTuple):
    """The detection of one polyp. Values in seconds are NaN without frame times.

    Attributes:
        confidence: The highest confidence threshold at which it is found, or 0 if it is not found.
        is_found_early: 1 if it is found within its first 3 visible seconds, and else 0.
        first_hit_seconds: From its first visible frame to its first hit. NaN if it is not found.
        first_hit_frames: The same in frames.
    """

    confidence: float
    is_found_early: float
    first_hit_seconds: float
    first_hit_frames: float


class ClipEvents(NamedTuple):
    """The events of one clip.

    Attributes:
        clip: The clip name.
        patient: The patient ID.
        polyps: The polyps that are first visible in this clip.
        false_event_count: The runs of frames with a false component that last ``min_duration``.
        seconds: The duration of the labeled frames. NaN without frame times.
    """

    clip: str
    patient: str
    polyps: list[PolypEvents]
    false_event_count: int
    seconds: float


class FrocCurve(NamedTuple):
    """(K,) arrays: both rates for the components with a peak of at least ``confidences``."""

    confidences: np.ndarray
    false_events_per_minute: np.ndarray
    polyp_sensitivity: np.ndarray


class EventScores(NamedTuple):
    """The output of :func:`compute_event_scores`.

    Attributes:
        scores: ``EVENT_METRICS`` and ``EVENT_DETAILS``. NaN if the data does not support one.
        notes: What is missing for each such metric.
        clips: The events of each clip. Empty if no metric is supported.
        froc: None unless there are polyps and frame times.
    """

    scores: dict[str, float]
    notes: list[str]
    clips: list[ClipEvents]
    froc: FrocCurve | None


class Timeline:
    """The timing of the labeled frames of some clips.

    A frame lasts until the next labeled frame. Before a gap, and at the end of a clip, it lasts the
    clip's median interval.

    Args:
        columns: ``clip``, ``position`` and ``time`` of each frame, in temporal order.
        min_duration: The seconds that a run of frames must last. Frame times are optional with 0.
        fps: The frame rate of the clips that have no frame times.

    Attributes:
        clip_ranges: The frame indices of each clip.
        has_times: Whether every frame has a time. If not, ``times`` are the frames' positions.
        times: The (N,) time of each frame in its clip.
        durations: The (N,) duration of each frame.
        run_finder: Finds runs that span no gap and no two clips.

    Raises:
        DatasetError: If the frames are still images, lack times, or are too far apart.
    """

    def __init__(self, columns: Columns, min_duration: float, fps: float | None = None):
        validate_event_options(min_duration)
        clips = np.array(columns["clip"])
        if not len(clips) or (clips == "").any():
            raise DatasetError("event metrics require clips, and these frames are still images")
        self.min_duration = min_duration
        self.times = np.array(columns["time"], float)
        if fps:
            self.times = np.where(
                np.isnan(self.times), np.divide(columns["position"], fps), self.times
            )
        self.has_times = not np.isnan(self.times).any()
        if not self.has_times:
            if min_duration:
                raise DatasetError(
                    f"clip {clips[np.isnan(self.times)][0]} has no frame times, which event "
                    f"metrics require: {MISSING_TIMES_HINT}. With min_duration=0 "
                    "(--min-duration 0), detection is reported in frames"
                )
            self.times = np.array(columns["position"], float)
        is_segment_start = np.append(True, clips[1:] != clips[:-1])
        bounds = [*np.flatnonzero(is_segment_start), len(clips)]
        self.clip_ranges = list(map(range, bounds[:-1], bounds[1:], strict=True))
        self.durations = np.append(np.diff(self.times), np.inf)
        for clip_range in self.clip_ranges:
            durations = self.durations[clip_range.start : clip_range.stop]
            interval = self._get_frame_interval(durations[:-1], clips[clip_range.start])
            precedes_gap = durations > max(min_duration, 2.5 * interval)
            precedes_gap[-1] = True
            durations[precedes_gap] = interval
            is_segment_start[clip_range.start + 1 : clip_range.stop] = precedes_gap[:-1]
        self.run_finder = RunFinder(self.durations, is_segment_start, min_duration)

    @classmethod
    def from_records(
        cls,
        frames: Sequence[FrameRecord],
        positions: Sequence[int],
        min_duration: float,
        fps: float | None = None,
    ) -> Timeline:
        """Create the timeline of labeled ``frames``, which have ``positions`` in their clips."""
        columns = {
            "clip": [frame.clip for frame in frames],
            "position": positions,
            "time": [frame.time for frame in frames],
        }
        return cls(columns, min_duration, fps)

    def _get_frame_interval(self, intervals: np.ndarray, clip: str) -> float:
        if not self.has_times:
            return 1.0
        if not len(intervals):
            raise DatasetError(f"clip {clip} has one labelled frame, so it has no duration")
        interval = float(np.median(intervals))
        if interval > max(self.min_duration, MAX_FRAME_INTERVAL) + TIME_TOLERANCE:
            raise DatasetError(
                f"the labelled frames of clip {clip} are {interval:.3g} s apart, and event metrics "
                f"require at most {max(self.min_duration, MAX_FRAME_INTERVAL):g} s"
            )
        return interval


def validate_event_options(min_duration: float, fps: float | None = None) -> None:
    """Raise :class:`ConfigError` if ``min_duration`` or ``fps`` is out of range."""
    if fps is not None and not 0 < fps < math.inf:
        raise ConfigError(f"fps (--fps) must be above 0, got {fps}")
    if not 0 <= min_duration < math.inf:
        raise ConfigError(
            f"min_duration (--min-duration) must be 0 or more seconds, got {min_duration}"
        )


def compute_event_scores(
    columns: Columns, min_duration: float = DEFAULT_MIN_DURATION
) -> EventScores:
    """Compute the event metrics of one subset, and explain those that its data does not support.

    Args:
        columns: ``SubsetResult.columns``.
        min_duration: The seconds for which hits, or false components, must last to count.

    Example:
        >>> subset = read_results(Path("runs/cma"))["TestEasyDataset/Unseen"]
        >>> compute_event_scores(subset.columns, min_duration=1.0).scores["polyp_sensitivity"]
    """
    try:
        if HIT_CONFIDENCE_KEY not in columns:
            raise DatasetError("results of format 1 and 2 have no event data: test or score again")
        timeline = Timeline(columns, min_duration)
    except DatasetError as error:
        scores = dict.fromkeys((*EVENT_METRICS, *EVENT_DETAILS), math.nan)
        return EventScores(scores, [str(error)], [], None)
    polyp_id_error = _find_polyp_id_error(columns, timeline)
    clips = _summarize_clips(columns, timeline)
    if polyp_id_error:
        clips = [clip._replace(polyps=[]) for clip in clips]
    scores = reduce_events(clips)
    if polyp_id_error:
        return EventScores(scores | {"polyp_count": math.nan}, [polyp_id_error], clips, None)
    froc = None
    if timeline.has_times and scores["polyp_count"]:
        froc = _compute_froc(columns, timeline, clips)
    return EventScores(scores, _list_notes(columns, timeline, scores), clips, froc)


def reduce_events(clips: Iterable[ClipEvents]) -> dict[str, float]:
    """Reduce ``clips``, which may repeat, to ``EVENT_METRICS`` and ``EVENT_DETAILS``."""
    clips = list(clips)
    polyps = [polyp for clip in clips for polyp in clip.polyps]
    found_polyps = [polyp for polyp in polyps if polyp.confidence > 0]
    early_count = sum(polyp.is_found_early for polyp in polyps)
    false_event_count = sum(clip.false_event_count for clip in clips)
    minutes = sum(clip.seconds for clip in clips) / 60
    quartiles, median_frames = [math.nan] * 3, math.nan
    if found_polyps:
        seconds = [polyp.first_hit_seconds for polyp in found_polyps]
        quartiles = np.percentile(seconds, [25, 50, 75]).tolist()
        median_frames = float(np.median([polyp.first_hit_frames for polyp in found_polyps]))
    return {
        "polyp_sensitivity": len(found_polyps) / len(polyps) if polyps else math.nan,
        "early_polyp_sensitivity": early_count / len(polyps) if polyps else math.nan,
        "first_detection_s": quartiles[1],
        "false_events_per_minute": false_event_count / minutes if minutes else math.nan,
        "first_detection_q1_s": quartiles[0],
        "first_detection_q3_s": quartiles[2],
        "first_detection_frames": median_frames,
        "polyp_count": float(len(polyps)),
        "false_event_count": float(false_event_count),
        "video_minutes": minutes,
    }


def _find_polyp_id_error(columns: Columns, timeline: Timeline) -> str | None:
    """Return why the ``polyp_id`` column does not determine the number of polyps, or None."""
    is_visible = ~np.isnan(columns[HIT_CONFIDENCE_KEY])
    for clip_range in timeline.clip_ranges:
        clip = columns["clip"][clip_range.start]
        polyp_ids = {columns["polyp_id"][index] for index in clip_range if is_visible[index]}
        if "" in polyp_ids and len(polyp_ids) > 1:
            return (
                f"polyps are not counted, since clip {clip} has the polyp id {max(polyp_ids)!r} "
                "and also frames with a polyp but no id: fill the manifest's polyp column for all"
            )
        for polyp_id in sorted(polyp_ids):
            if POLYP_ID_SEPARATOR_PATTERN.search(polyp_id):
                return (
                    f"polyps are not counted, since clip {clip} has the list {polyp_id!r} in the "
                    "manifest's polyp column: state one id for each frame"
                )
    return None


def _summarize_clips(columns: Columns, timeline: Timeline) -> list[ClipEvents]:
    is_visible = ~np.isnan(columns[HIT_CONFIDENCE_KEY])
    is_false_event = timeline.run_finder.find_run_starts(columns[FALSE_CONFIDENCE_KEY] > 0)
    clips: list[ClipEvents] = []
    # The index of the first clip of each polyp, and its visible frames in each of its clips.
    polyp_frames: dict[tuple, tuple[int, list[np.ndarray]]] = {}
    for clip_index, clip_range in enumerate(timeline.clip_ranges):
        clip, patient = columns["clip"][clip_range.start], columns["patient"][clip_range.start]
        indices_by_id = defaultdict(list)
        for index in np.array(clip_range)[is_visible[clip_range]].tolist():
            indices_by_id[columns["polyp_id"][index]].append(index)
        for polyp_id, indices in indices_by_id.items():
            key = (patient, polyp_id) if polyp_id else (clip,)
            polyp_frames.setdefault(key, (clip_index, []))[1].append(np.array(indices))
        seconds = float(timeline.durations[clip_range].sum()) if timeline.has_times else math.nan
        clips.append(ClipEvents(clip, patient, [], int(is_false_event[clip_range].sum()), seconds))
    for clip_index, indices_by_clip in polyp_frames.values():
        clips[clip_index].polyps.append(_summarize_polyp(columns, timeline, indices_by_clip))
    return clips


def _summarize_polyp(
    columns: Columns, timeline: Timeline, indices_by_clip: Sequence[np.ndarray]
) -> PolypEvents:
    """Only the visible frames are considered, so frames out of view do not break a run."""
    indices = np.concatenate(indices_by_clip)
    confidences, durations = columns[HIT_CONFIDENCE_KEY][indices], timeline.durations[indices]

    def find_confidence(frame_count: int) -> float:
        is_start = np.arange(frame_count) == 0
        finder = RunFinder(durations[:frame_count], is_start, timeline.min_duration)
        return float(finder.compute_window_minima(confidences[:frame_count]).max())

    confidence = find_confidence(len(indices))
    is_found_early = seconds = frame_count = math.nan
    if timeline.has_times:
        start_times = durations.cumsum() - durations
        early_frame_count = int((start_times < EARLY_SECONDS - TIME_TOLERANCE).sum())
        is_found_early = float(find_confidence(early_frame_count) > 0)
    if confidence:
        hit_index = indices[np.argmax(confidences > 0)]
        seconds = frame_count = 0.0
        # The time between two clips is unknown, and is not counted.
        for clip_indices in indices_by_clip:
            first_index, last_index = clip_indices[0], min(clip_indices[-1], hit_index)
            seconds += timeline.times[last_index] - timeline.times[first_index]
            frame_count += columns["position"][last_index] - columns["position"][first_index]
            if last_index == hit_index:
                break
            seconds += timeline.durations[last_index]
            frame_count += 1
    return PolypEvents(
        confidence,
        is_found_early,
        float(seconds) if timeline.has_times else math.nan,
        float(frame_count),
    )


def _compute_froc(columns: Columns, timeline: Timeline, clips: Sequence[ClipEvents]) -> FrocCurve:
    polyp_confidences = np.array([polyp.confidence for clip in clips for polyp in clip.polyps])
    false_confidences = columns[FALSE_CONFIDENCE_KEY]
    thresholds = np.unique(np.concatenate([polyp_confidences, false_confidences, [1.0]]))
    thresholds = thresholds[thresholds > 0]
    minutes = sum(clip.seconds for clip in clips) / 60
    return FrocCurve(
        thresholds,
        timeline.run_finder.count_runs(false_confidences, thresholds) / minutes,
        count_at_least(polyp_confidences, thresholds) / len(polyp_confidences),
    )


def _list_notes(columns: Columns, timeline: Timeline, scores: Mapping[str, float]) -> list[str]:
    notes = []
    if not timeline.has_times:
        notes.append(
            f"the metrics in seconds and minutes require frame times: {MISSING_TIMES_HINT}"
        )
    if not scores["polyp_count"]:
        notes.append(
            "no frame contains a polyp, which the sensitivities and first_detection_s require"
        )
    elif not scores["polyp_sensitivity"]:
        notes.append("no polyp was found, so there is no first_detection_s")
    if timeline.has_times and not np.isnan(columns[HIT_CONFIDENCE_KEY]).any():
        notes.append(
            "no frame is polyp-free, so false_events_per_minute counts only false components "
            "beside a polyp, and does not describe a procedure"
        )
    return notes
