"""Select a split, and partition a dataset so that each patient is in one partition."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from mmseg_polyp.errors import ConfigError, DatasetError
from mmseg_polyp.utils.hashing import hash_bytes, hash_to_fraction

from .patient_ids import normalize_patient_id
from .records import SPLITS, DataIndex, FrameRecord

GROUP_KEY_LENGTH = 10


def select_split(index: DataIndex, split: str, source: object) -> DataIndex:
    """Return the frames of ``split``, or all frames if ``index`` states no splits.

    Args:
        index: The frames of every split.
        split: One of ``SPLITS``.
        source: The dataset's path, for messages.

    Raises:
        DatasetError: If the split does not exist, or a stated patient is in two splits.
    """
    if split not in SPLITS:
        raise ConfigError(f"split must be train, val or test, got {split!r}")
    stated_splits = {frame.split for frame in index.frames} - {""}
    if not stated_splits:
        warning = f"{source} states no splits, so all of its frames are used"
        return DataIndex(index.frames, [*index.warnings, warning])
    if split not in stated_splits:
        raise DatasetError(
            f"{source} has no {split} split, only {' and '.join(sorted(stated_splits))}. Use the "
            "directory of one set, or edit the splits in the manifest that mmseg-polyp data list "
            "writes"
        )
    # SUN-SEG and PraNet's split are published with inferred patients in two splits.
    stated_patients = get_stated_patients(index.frames)
    for frame, other_frame in find_shared_patients(index.frames):
        if normalize_patient_id(frame.patient) in stated_patients:
            raise DatasetError(
                f"{source}: patient {frame.patient} is in both {other_frame.split} and "
                f"{frame.split}. Move all frames of that patient to one split or, if they are "
                "two patients, give them different ids"
            )
    warnings = list(index.warnings)
    unassigned_counts = Counter(frame.subset for frame in index.frames if not frame.split)
    if unassigned_counts:
        counts = (f"{count} frames of {subset}" for subset, count in unassigned_counts.items())
        warnings.append(f"skipped frames that are in no split: {', '.join(counts)}")
    return DataIndex([frame for frame in index.frames if frame.split == split], warnings)


def get_stated_patients(frames: Iterable[FrameRecord]) -> set[str]:
    """Return the normalized ids of the patients that the data states."""
    return {normalize_patient_id(frame.patient) for frame in frames if frame.is_patient_stated}


def find_shared_patients(
    frames: Sequence[FrameRecord],
) -> Iterator[tuple[FrameRecord, FrameRecord]]:
    """Find the patients that are in more than one split.

    Yields:
        For each patient and each subset that shares the patient with another split, a frame of
        that subset and a frame of the other split, which is ``train`` if possible.
    """
    first_frames: dict[str, dict[tuple[str, str], FrameRecord]] = defaultdict(dict)
    for frame in frames:
        if frame.patient and frame.split:
            first_frames[normalize_patient_id(frame.patient)].setdefault(
                (frame.split, frame.subset), frame
            )
    for frames_by_subset in first_frames.values():
        reference_frame, *other_frames = sorted(
            frames_by_subset.values(), key=lambda frame: frame.split != "train"
        )
        for frame in other_frames:
            if frame.split != reference_frame.split:
                yield frame, reference_frame


def encode_groups(groups: Iterable[Sequence[FrameRecord]]) -> str:
    """Encode the ``groups`` that join several patients or images, for ``FrameSelection.groups``.

    The result consists of hashes, so that it reveals no name. Spaces separate the groups, and plus
    signs their members.
    """
    key_sets = ({_hash_group_member(frame) for frame in group} for group in groups)
    return " ".join(sorted("+".join(sorted(keys)) for keys in key_sets if len(keys) > 1))


def assign_groups(frames: Iterable[FrameRecord], encoded_groups: str) -> None:
    """Set ``group`` on the ``frames`` that are in the result of :func:`encode_groups`."""
    groups_by_key = {}
    for encoded_group in encoded_groups.split():
        keys = encoded_group.split("+")
        groups_by_key.update(dict.fromkeys(keys, keys[0]))
    if groups_by_key:
        for frame in frames:
            frame.group = groups_by_key.get(_hash_group_member(frame), "")


def _hash_group_member(frame: FrameRecord) -> str:
    """Identify the patient of ``frame`` or else its image, independently of the directory."""
    file_size = 0
    if not frame.patient:
        # Validation reports a missing file.
        with suppress(OSError):
            file_size = os.path.getsize(frame.image_path)  # noqa: PTH202  Path is slower.
    return hash_bytes(ascii((frame.patient or frame.name, file_size)).encode(), GROUP_KEY_LENGTH)


def compute_hash_fraction(frame: FrameRecord, seed: int) -> float:
    """Hash ``seed`` and the group, patient or name of ``frame`` to a float in [0, 1)."""
    return hash_to_fraction(frame.group or frame.patient or frame.name, seed)


def compute_hash_range(
    frames: Iterable[FrameRecord], fractions: Sequence[float], seed: int
) -> tuple[float, float]:
    """Convert a range of the patients to the range ``[low, high)`` of their hash fractions.

    Datasets that use one hash range agree on every patient that they share.

    Args:
        frames: The frames of all patients.
        fractions: ``(start, stop)`` among the patients sorted by hash. ``(0, 0.8)`` is the first
            80%.
        seed: The seed of the hash.
    """
    patient_hashes = sorted({compute_hash_fraction(frame, seed) for frame in frames})
    boundaries = [*patient_hashes, 1.0]
    start_index, stop_index = (round(fraction * len(patient_hashes)) for fraction in fractions)
    return boundaries[start_index], boundaries[stop_index]


def select_patient_range(
    frames: Sequence[FrameRecord], fractions: Sequence[float], seed: int, by_frame: bool = False
) -> list[FrameRecord]:
    """Return the frames of a range of the patients, sorted by hash.

    Args:
        frames: The frames of all patients.
        fractions: ``(start, stop)``, as in :func:`compute_hash_range`.
        seed: The seed of the hash.
        by_frame: Whether to treat each still image as a separate patient.
    """
    if len(fractions) != 2 or not 0 <= fractions[0] < fractions[1] <= 1:
        raise ConfigError(
            f"cut must be (start, stop) with 0 <= start < stop <= 1, got cut={fractions}"
        )
    if tuple(fractions) == (0, 1):
        return list(frames)
    hashed_frames = [
        replace(frame, patient="", group="") if by_frame and not frame.clip else frame
        for frame in frames
    ]
    low, high = compute_hash_range(hashed_frames, fractions, seed)
    return [
        frame
        for frame, hashed_frame in zip(frames, hashed_frames, strict=True)
        if low <= compute_hash_fraction(hashed_frame, seed) < high
    ]


def partition_by_hash_range(
    frames: Iterable[FrameRecord], hash_range: Sequence[float], seed: int
) -> tuple[list[FrameRecord], list[FrameRecord]]:
    """Return the frames whose hash fraction is in ``hash_range``, and the remaining frames."""
    frames_inside = []
    frames_outside = []
    for frame in frames:
        if hash_range[0] <= compute_hash_fraction(frame, seed) < hash_range[1]:
            frames_inside.append(frame)
        else:
            frames_outside.append(frame)
    return frames_inside, frames_outside
