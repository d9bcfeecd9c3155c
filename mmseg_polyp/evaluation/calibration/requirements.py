"""Check that validation data supports calibration, before the network runs."""

import logging
from collections.abc import Sequence

import numpy as np

from mmseg_polyp.data_index.records import FrameRecord, group_by_clip
from mmseg_polyp.errors import DatasetError
from mmseg_polyp.fileio.masks import read_mask

from ..events import MISSING_TIMES_HINT, Timeline
from .operating_point import FALSE_EVENT_RATE, STILLS, VIDEO, CalibrationLimits, ResolvedLimits

logger = logging.getLogger("mmseg_polyp")


def resolve_limits(
    frames: Sequence[FrameRecord], limits: CalibrationLimits, min_duration: float, fps: float | None
) -> ResolvedLimits:
    """Assign ``limits`` to the still images and to the video in ``frames``.

    Raises:
        DatasetError: If ``frames`` lack the polyps, polyp-free frames or times that it requires.
    """
    scored_frames: dict[str, list[FrameRecord]] = {STILLS: [], VIDEO: []}
    clips = []
    for unit in group_by_clip(frames):
        if unit[0].clip:
            clips.append(unit)
            scored_frames[VIDEO] += [frame for frame in unit[1:-1] if frame.mask]
        else:
            scored_frames[STILLS] += unit
    if not any(map(_has_polyp, scored_frames[STILLS] + scored_frames[VIDEO])):
        raise DatasetError(
            "the validation data has no frame with a polyp mask, which Dice requires"
        )
    has_polyp_free_frames = {
        # Frames without a mask file come first, so that few files are read.
        input_type: not all(map(_has_polyp, sorted(members, key=lambda f: bool(f.mask_path))))
        for input_type, members in scored_frames.items()
    }
    resolved_limits = limits.resolve(has_polyp_free_frames)
    if FALSE_EVENT_RATE in resolved_limits.get(VIDEO, {}):
        can_have_false_event = False
        for clip in clips:
            positions = [position for position, frame in enumerate(clip) if frame.mask]
            labeled_frames = [clip[position] for position in positions]
            timeline = Timeline.from_records(labeled_frames, positions, min_duration, fps)
            if not timeline.has_times:
                raise DatasetError(
                    f"clip {clip[0].clip} has no frame times, which a limit on {FALSE_EVENT_RATE} "
                    f"requires: {MISSING_TIMES_HINT}"
                )
            is_false = np.ones(len(positions), bool)
            can_have_false_event |= bool(timeline.run_finder.find_run_starts(is_false).any())
        if not can_have_false_event:
            raise DatasetError(
                f"no clip has labelled frames for min_duration={min_duration:g} s, so any "
                f"operating point has 0 {FALSE_EVENT_RATE}: lower min_duration (--min-duration), "
                "or add longer clips"
            )
    for input_type in resolved_limits:
        patients = {frame.patient or frame.image_path for frame in scored_frames[input_type]}
        if len(patients) == 1:
            logger.warning(
                f"the {input_type} data has one patient, so its limit may not hold for others: "
                "add validation data of more patients"
            )
    return resolved_limits


def _has_polyp(frame: FrameRecord) -> bool:
    return frame.mask_path is not None and bool(read_mask(frame.mask_path).any())
