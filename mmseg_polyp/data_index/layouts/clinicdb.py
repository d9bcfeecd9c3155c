"""CVC-ClinicDB: ``Original/`` and ``Ground Truth/``, with 612 numbered frames of 29 videos."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Sequence

from ..records import FrameRecord
from . import kvasir, pranet

PUBLISHED_COUNTS = {"CVC-ClinicDB": {612: "whole"}}
FRAME_COUNT = 612
VIDEO_START_FRAMES = (
    *(1, 26, 51, 68, 79, 104, 127, 152, 178, 200, 206, 228, 253, 278, 298, 318, 343, 364, 384),
    *(409, 429, 448, 467, 479, 504, 529, 547, 572, 592),
)
SUBSET_NAME_PATTERN = re.compile("clinic-?db|cvc-?612", re.IGNORECASE)
# Matches the patient ids that assign_patients infers.
PATIENT_PATTERN = re.compile(r"ClinicDB/video\d+")


def contains_clinicdb_frames(subset: str, frames: Sequence[FrameRecord]) -> bool:
    """Return whether the numbered ``frames`` of ``subset`` are CVC-ClinicDB's."""
    if subset.endswith(pranet.TRAIN_DIRECTORY):
        # PraNet's training set consists of Kvasir's frames and CVC-ClinicDB's numbered ones.
        return any(kvasir.FRAME_NAME_PATTERN.fullmatch(frame.name) for frame in frames)
    return SUBSET_NAME_PATTERN.search(subset) is not None


def assign_patients(frames: Iterable[FrameRecord]) -> None:
    """Set the patient of each numbered still image to the video that it was taken from."""
    for frame in frames:
        if not frame.clip and frame.name.isdecimal() and 1 <= int(frame.name) <= FRAME_COUNT:
            video_number = bisect_right(VIDEO_START_FRAMES, int(frame.name))
            frame.patient = f"ClinicDB/video{video_number}"
            frame.is_patient_stated = False
