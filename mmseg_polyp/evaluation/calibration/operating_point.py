"""An operating point, and the limits under which one is chosen."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from mmseg_polyp.errors import ConfigError, DatasetError
from mmseg_polyp.streaming.still_rule import StillRule
from mmseg_polyp.streaming.tracker import TrackRule

STILLS, VIDEO = "stills", "video"
FALSE_ALARM_RATE, FALSE_EVENT_RATE = "false_alarm_rate", "false_events_per_minute"

# Maps STILLS or VIDEO to the maximum of each limited metric.
type ResolvedLimits = dict[str, dict[str, float]]


class OperatingPoint(NamedTuple):
    """The settings that turn logits into a mask. See ``Postprocessor``."""

    threshold: float
    track_rule: TrackRule | None
    still_rule: StillRule | None

    def to_test_cfg(self) -> dict[str, Any]:
        """Serialize the rules that are set, with the keys of a segmentor's ``test_cfg``."""
        rules = dict(tracks=self.track_rule, stills=self.still_rule)
        return {key: rule.to_dict() for key, rule in rules.items() if rule}


@dataclass(frozen=True)
class CalibrationLimits:
    """Upper limits on false alarms. At least one is required.

    Attributes:
        max_false_alarm_rate: The fraction of polyp-free frames with any foreground. It holds for
            still images and for video separately, wherever the data has polyp-free frames.
        max_still_false_alarm_rate: Replaces ``max_false_alarm_rate`` for still images.
        max_video_false_alarm_rate: Replaces ``max_false_alarm_rate`` for video.
        max_false_events: The false events per minute of video.
    """

    max_false_alarm_rate: float | None = None
    max_still_false_alarm_rate: float | None = None
    max_video_false_alarm_rate: float | None = None
    max_false_events: float | None = None

    def __post_init__(self) -> None:
        limits = {name: limit for name, limit in vars(self).items() if limit is not None}
        if not limits:
            raise ConfigError(
                "set a limit: max_false_alarm_rate (--max-false-alarm-rate) or max_false_events "
                "(--max-false-events)"
            )
        for name, limit in limits.items():
            if not 0 <= limit < math.inf:
                raise ConfigError(f"{name} must be 0 or more, got {limit}")
            if name.endswith("_rate") and limit > 1:
                raise ConfigError(f"{name} is a fraction in [0, 1], got {limit}")

    def resolve(self, has_polyp_free_frames: Mapping[str, bool]) -> ResolvedLimits:
        """Assign the limits to ``STILLS`` and ``VIDEO``, and raise if one cannot be measured.

        Args:
            has_polyp_free_frames: For each of the two that the data contains.
        """
        limits: ResolvedLimits = {}
        rates = {STILLS: self.max_still_false_alarm_rate, VIDEO: self.max_video_false_alarm_rate}
        for input_type, rate in rates.items():
            if has_polyp_free_frames.get(input_type):
                rate = self.max_false_alarm_rate if rate is None else rate
                if rate is not None:
                    limits[input_type] = {FALSE_ALARM_RATE: rate}
            elif rate is not None:
                raise _create_missing_data_error(f"polyp-free {input_type}", FALSE_ALARM_RATE)
        if self.max_false_alarm_rate is not None and not limits:
            raise _create_missing_data_error("polyp-free frames", FALSE_ALARM_RATE)
        if self.max_false_events is not None:
            if not has_polyp_free_frames.get(VIDEO):
                raise _create_missing_data_error("polyp-free video", FALSE_EVENT_RATE)
            limits.setdefault(VIDEO, {})[FALSE_EVENT_RATE] = self.max_false_events
        return limits


def _create_missing_data_error(data_description: str, metric: str) -> DatasetError:
    return DatasetError(
        f"the validation data has no {data_description}, which a limit on {metric} requires: add "
        "such frames, with the mask `none` in a manifest"
    )
