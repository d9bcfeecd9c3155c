"""Evaluation protocols, which aggregate per-frame metrics into the scores of a test subset."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from math import isnan
from typing import Any

import numpy as np

from mmseg_polyp.data_index.layouts.sun_seg import get_frame_sort_key
from mmseg_polyp.errors import ConfigError, DatasetError

from .events import DEFAULT_MIN_DURATION, ClipEvents, FrocCurve, compute_event_scores
from .frame_table import FrameResult, FrameTable
from .functional.frame_metrics import ALL_METRICS, HAS_FOREGROUND_KEY, reduce_curves

PROTOCOLS = ("image", "sun-seg", "events")
# These metrics are fractions of frames, so they are averaged over frames under every protocol.
FRAME_AVERAGED_METRICS = ("detection_rate", "false_alarm_rate", "flicker")


@dataclass
class SubsetResult:
    """The result of one test subset.

    Attributes:
        protocol: One of ``PROTOCOLS``.
        frames: The result of every labeled frame, in temporal order.
        scores: The aggregated value of each metric, by name. Only clips have event metrics.
        split: The split of the frames. Empty if the data states none, and in formats 1 and 2.
        min_duration: The seconds for which hits or false components must last in event metrics.
        notes: What the data lacks for an event metric.
        clip_events: The events of each clip, if the data supports any event metric.
        froc: The FROC curve, if the data supports it.
    """

    protocol: str
    frames: Sequence[FrameResult]
    scores: dict[str, float] = field(default_factory=dict)
    split: str = ""
    min_duration: float = DEFAULT_MIN_DURATION
    notes: list[str] = field(default_factory=list)
    clip_events: list[ClipEvents] = field(default_factory=list)
    froc: FrocCurve | None = None

    @cached_property
    def columns(self) -> dict[str, Any]:
        """A list for each attribute of the frames, and a float array for each key of ``values``.

        For results that were read from a file, this creates no :class:`FrameResult`.
        """
        return FrameTable.from_frames(self.frames).columns

    def group_by_clip(self) -> dict[str, list[FrameResult]]:
        """Group the frames by clip name. Still images have the name ``""``."""
        clips = defaultdict(list)
        for frame in self.frames:
            clips[frame.clip].append(frame)
        return clips

    def get_units(self) -> list[list[FrameResult]]:
        """Return the evaluation units, which are the groups of frames that have equal weight.

        A unit is one image under ``image``, one clip without its endpoints under ``sun-seg``, and
        one full clip under ``events``.
        """
        if self.protocol == "image":
            return [[frame] for frame in self.frames]
        return [frames for frames in self._group_interior_frames().values() if frames]

    def count_scored_frames(self) -> int:
        """Count the frames that contribute to ``scores``."""
        return sum(map(len, self.get_units()))

    def compute_unit_scores(self, metric: str) -> np.ndarray:
        """Compute the mean of ``metric`` in each unit, or NaN if it is NaN for all its frames."""
        return np.array(
            [compute_nan_mean(frame.values[metric] for frame in unit) for unit in self.get_units()]
        )

    def find_skipped_clips(self) -> list[str]:
        """Find the clips that have no labeled frame between their endpoints."""
        return [clip for clip, frames in self._group_interior_frames().items() if not frames]

    def find_polyp_free_clips(self) -> list[str]:
        """Find the clips whose scored masks are all empty."""
        return [
            clip
            for clip, frames in self._group_interior_frames().items()
            if frames and not any(frame.has_polyp for frame in frames)
        ]

    def _group_interior_frames(self) -> dict[str, list[FrameResult]]:
        if self.protocol == "image":
            return {}
        if self.protocol == "events":
            return self.group_by_clip()
        return {
            clip: [frame for frame in frames if not frame.is_endpoint]
            for clip, frames in self.group_by_clip().items()
        }


def aggregate_results(
    frame_results: Sequence[tuple[FrameResult, np.ndarray]],
    protocol: str,
    split: str = "",
    min_duration: float = DEFAULT_MIN_DURATION,
    fps: float | None = None,
) -> SubsetResult:
    """Aggregate per-frame metrics into the result of a subset.

    Args:
        frame_results: The result and the (3, 256) curves of each frame, in any order.
        protocol: One of ``PROTOCOLS``.
        split: The split of the frames.
        min_duration: See :func:`compute_event_scores`.
        fps: The frame rate of the clips that have no frame times. Sets ``time`` of their frames.
    """
    if protocol not in PROTOCOLS:
        raise ConfigError(f"protocol must be one of {', '.join(PROTOCOLS)}, got {protocol!r}")
    curves_by_frame_id = {id(frame): curves for frame, curves in frame_results}
    frames = sorted((frame for frame, _ in frame_results), key=_get_temporal_sort_key)
    result = SubsetResult(protocol, frames, split=split, min_duration=min_duration)
    units = result.get_units()
    if not units:
        raise DatasetError(
            f"no clip has a mask between its first and last frame, which the {protocol} protocol "
            "requires"
        )
    scored_frames = [frame for unit in units for frame in unit]
    _set_flicker(scored_frames)
    for metric in ALL_METRICS:
        if metric in FRAME_AVERAGED_METRICS:
            score = compute_nan_mean(frame.values[metric] for frame in scored_frames)
        else:
            score = compute_nan_mean(result.compute_unit_scores(metric))
        result.scores[metric] = score
    curve_sum = sum(
        np.mean([curves_by_frame_id[id(frame)] for frame in unit], axis=0, dtype=float)
        for unit in units
    )
    result.scores |= reduce_curves(np.divide(curve_sum, len(units)))
    if frames[0].clip:
        for frame in frames:
            if fps and frame.time is None:
                frame.time = frame.position / fps
        events = compute_event_scores(result.columns, min_duration)
        result.scores |= events.scores
        result.notes, result.clip_events, result.froc = events.notes, events.clips, events.froc
    return result


def compute_nan_mean(values: Iterable[float]) -> float:
    """Compute the mean of the ``values`` that are not NaN, or NaN if there are none."""
    valid_values = [value for value in values if not isnan(value)]
    return float(sum(valid_values) / len(valid_values)) if valid_values else np.nan


def _get_temporal_sort_key(frame: FrameResult) -> tuple:
    return get_frame_sort_key(frame.clip), frame.position, get_frame_sort_key(frame.stem)


def _set_flicker(frames: Sequence[FrameResult]) -> None:
    """Set ``flicker`` to 1 where the prediction appears or disappears and the polyp does not."""
    for previous, current in pairwise(frames):
        is_same_clip = current.clip and current.clip == previous.clip
        is_consecutive = is_same_clip and current.position == previous.position + 1
        if is_consecutive and previous.has_polyp == current.has_polyp:
            has_changed = previous.values[HAS_FOREGROUND_KEY] != current.values[HAS_FOREGROUND_KEY]
            current.values["flicker"] = float(has_changed)
