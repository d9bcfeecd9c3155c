"""Frame records, and the index that lists them."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from mmseg_polyp.errors import DatasetError

from .layouts import sun_seg
from .patient_ids import normalize_patient_id

SPLITS = ("train", "val", "test")
# The values of FrameRecord.mask that are not paths.
POLYP_FREE = "none"
UNLABELLED = ""
# A manifest's mask cell for a frame with ``is_weak_positive``. It is never FrameRecord.mask.
WEAK_POSITIVE = "polyp"


@dataclass(slots=True)
class FrameRecord:
    """One frame of a dataset. Paths are absolute strings, which cost less than ``Path`` objects.

    Attributes:
        image_path: Empty if only the mask exists, which is sufficient for scoring predictions.
        mask: A path, ``POLYP_FREE`` or ``UNLABELLED``.
        split: One of ``SPLITS``, or empty if the data states none.
        subset: The column of the score table that includes the frame; ``set`` in a manifest.
        clip: The clip name. Empty for a still image.
        patient: The group that splitting keeps together. Empty for a still image with no known
            patient.
        name: Unique within the subset and the clip. Predictions are saved under this name.
        error: Why the frame is unusable, if the directory listing already shows that.
        is_patient_stated: Whether the data names the patient. If False, ``patient`` is empty or
            is inferred from the clip name or from the publisher's frame numbers.
        is_weak_positive: Whether the frame is known to show a polyp, although its ``mask`` is
            ``UNLABELLED``.
        is_model_labelled: Whether ``mask`` is a model's output.
        fps: The frame rate of the clip, if it is known.
        time: The time of the frame in seconds, if its clip has times or a frame rate.
        polyp: The id of the polyp that the frame shows. If empty, the clip shows one polyp.
        tags: Attributes by which scores are broken down, such as the imaging mode.
        group: If not empty, splitting uses this instead of ``patient``. See ``grouping``.
    """

    image_path: str
    mask: str
    split: str = ""
    subset: str = ""
    clip: str = ""
    patient: str = ""
    name: str = ""
    error: str = ""
    is_patient_stated: bool = field(default=False, compare=False)
    is_weak_positive: bool = False
    is_model_labelled: bool = False
    fps: float | None = None
    time: float | None = None
    polyp: str = ""
    tags: tuple[str, ...] = ()
    group: str = ""

    @property
    def mask_path(self) -> Path | None:
        """The mask file or directory, or None for a polyp-free or unlabeled frame."""
        return None if self.mask in (POLYP_FREE, UNLABELLED) else Path(self.mask)

    @property
    def protocol(self) -> str:
        """The default evaluation protocol of the frame."""
        return "sun-seg" if self.clip else "image"


class DataIndex(NamedTuple):
    """The frames of a dataset.

    Attributes:
        frames: The frames of each clip are adjacent and in temporal order.
        warnings: Messages for the user, such as the paths that were skipped.
    """

    frames: list[FrameRecord]
    warnings: list[str]

    def copy(self) -> DataIndex:
        """Return an index that shares no mutable object with this one."""
        return DataIndex([replace(frame) for frame in self.frames], list(self.warnings))


def group_by_clip(frames: Iterable[FrameRecord]) -> list[list[FrameRecord]]:
    """Group ``frames`` by clip, in order. Each still image is a group of its own."""
    groups: dict[object, list[FrameRecord]] = defaultdict(list)
    for index, frame in enumerate(frames):
        key = (frame.split, frame.subset, frame.clip) if frame.clip else index
        groups[key].append(frame)
    return list(groups.values())


def group_by_subset(frames: Iterable[FrameRecord]) -> dict[tuple[str, str], list[FrameRecord]]:
    """Group ``frames`` by ``(split, subset)``, in order."""
    groups = defaultdict(list)
    for frame in frames:
        groups[frame.split, frame.subset].append(frame)
    return groups


def infer_patient(clip: str) -> str:
    """Return the default patient id of ``clip``: its SUN-SEG case, or else the clip name."""
    return sun_seg.parse_case(clip) or clip


def get_stem(path: str) -> str:
    """Return the file name of ``path`` without its suffix. Faster than ``Path(path).stem``."""
    return path.rpartition(os.sep)[2].rsplit(".", 1)[0]


def finalize_records(frames: Sequence[FrameRecord], default_subset: str) -> list[FrameRecord]:
    """Make each clip's frames adjacent, and complete their fields in place.

    Args:
        frames: The records, with the frames of each clip in temporal order.
        default_subset: The subset of the records that have none.
    """
    _merge_patient_spellings(frames)
    ordered_frames = []
    for clip_frames in group_by_clip(frames):
        _assign_clip_patient(clip_frames)
        if clip_frames[0].clip:
            _assign_clip_times(clip_frames, default_subset)
        ordered_frames += clip_frames
    for (_, subset), subset_frames in group_by_subset(ordered_frames).items():
        # Still images and clips have different evaluation protocols, so they cannot share a column.
        is_mixed = len({bool(frame.clip) for frame in subset_frames}) > 1
        frames_by_clip = defaultdict(list)
        for frame in subset_frames:
            frame.subset = subset or default_subset
            if is_mixed:
                frame.subset += "-clips" if frame.clip else "-stills"
            frames_by_clip[frame.clip].append(frame)
        for clip_frames in frames_by_clip.values():
            _assign_unique_names(clip_frames)
    return ordered_frames


def _merge_patient_spellings(frames: Iterable[FrameRecord]) -> None:
    """Replace each stated patient id with the first equivalent spelling."""
    first_spellings: dict[str, str] = {}
    for frame in frames:
        if frame.is_patient_stated:
            key = normalize_patient_id(frame.patient)
            frame.patient = first_spellings.setdefault(key, frame.patient)


def _assign_clip_times(frames: Sequence[FrameRecord], default_subset: str) -> None:
    """Give all frames of a clip its ``fps``, and validate or derive their ``time``."""
    first_frame = frames[0]
    clip = first_frame.clip
    frame_rates = sorted({frame.fps for frame in frames if frame.fps})
    if len(frame_rates) > 1:
        raise DatasetError(
            f"clip {clip} has two values of fps, {frame_rates[0]:g} and {frame_rates[1]:g}: "
            "state one, or the time of each frame"
        )
    times = [frame.time for frame in frames if frame.time is not None]
    if 0 < len(times) < len(frames):
        raise DatasetError(
            f"clip {clip} has a time for {len(times)} of its {len(frames)} frames: "
            "state the time of all of them, or only fps"
        )
    for previous_time, time in pairwise(times):
        if time <= previous_time:
            raise DatasetError(
                f"clip {clip}: time must increase from row to row, got {previous_time} and then "
                f"{time}. List the frames in temporal order"
            )
    fps = frame_rates[0] if frame_rates else None
    stem = get_stem(first_frame.image_path or first_frame.mask)
    subset = first_frame.subset or default_subset
    if not fps and not times and sun_seg.is_published_clip(subset, clip, stem):
        fps = sun_seg.FRAME_RATE
    for frame_index, frame in enumerate(frames):
        frame.fps = fps
        if fps and not times:
            frame.time = frame_index / fps


def _assign_clip_patient(frames: Sequence[FrameRecord]) -> None:
    """Give all frames of a clip one patient: a spreadsheet exports a merged cell in one row."""
    clip = frames[0].clip
    patients = sorted({frame.patient for frame in frames} - {""})
    if len(patients) > 1:
        raise DatasetError(
            f"clip {clip} has two patients, {patients[0]} and {patients[1]}: "
            "give each clip a unique name"
        )
    patient = patients[0] if patients else infer_patient(clip)
    is_patient_stated = any(frame.is_patient_stated for frame in frames)
    for frame in frames:
        frame.patient = patient
        frame.is_patient_stated = is_patient_stated


def _assign_unique_names(frames: Sequence[FrameRecord]) -> None:
    """Name each frame by its stem or, where stems collide, by its relative path."""
    for frame in frames:
        frame.name = frame.name or get_stem(frame.image_path or frame.mask)
    name_counts = Counter(frame.name.casefold() for frame in frames)
    colliding_frames = [frame for frame in frames if name_counts[frame.name.casefold()] > 1]
    if not colliding_frames:
        return
    paths = [frame.image_path or frame.mask for frame in colliding_frames]
    [(most_common_path, count)] = Counter(paths).most_common(1)
    if count > 1:
        raise DatasetError(
            f"{most_common_path} is listed twice in the set {colliding_frames[0].subset}: "
            "keep one row"
        )
    common_directory = os.path.commonpath(paths)
    for frame, path in zip(colliding_frames, paths, strict=True):
        frame.name = Path(path).relative_to(common_directory).as_posix()
