"""Decode a dataset, and report the files that would make its scores wrong or misleading."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mmseg_polyp.errors import PolypError
from mmseg_polyp.fileio.csv_files import write_csv
from mmseg_polyp.fileio.images import read_image, read_pixels
from mmseg_polyp.fileio.masks import flatten_alpha, read_mask
from mmseg_polyp.utils.concurrency import map_in_threads, track_progress

from .duplicates import (
    Fingerprint,
    FingerprintedFrames,
    compute_fingerprint,
    find_duplicates_across_splits,
    find_duplicates_within_splits,
)
from .grouping import find_groups
from .layouts.publishers import get_published_counts
from .layouts.sun_seg import is_seen_subset
from .records import DataIndex, FrameRecord, group_by_clip, group_by_subset
from .splits import find_shared_patients
from .validation import find_misalignment, find_missing_file

EMPTY_MASK_CATEGORY = "empty mask"
MISALIGNED_MASK_CATEGORY = "mask that does not fit its image"
MAX_FOREGROUND_FRACTION = 0.75


class DatasetIssue(NamedTuple):
    """One result of :func:`audit_dataset`.

    Attributes:
        category: The type of issue.
        is_error: True if the issue stops training or inflates a score, False for a warning.
        message: Names the affected files.
    """

    category: str
    is_error: bool
    message: str


def audit_dataset(index: DataIndex) -> list[DatasetIssue]:
    """Decode every image and mask of ``index``, and return its issues, errors first."""
    frames = index.frames
    issues = [_create_warning("not read", warning) for warning in index.warnings]
    fingerprinted_frames = []
    results = track_progress(map_in_threads(inspect_frame, frames), "reading", len(frames))
    for frame, (frame_issues, fingerprint) in zip(frames, results, strict=True):
        issues += frame_issues
        if fingerprint:
            fingerprinted_frames.append((frame, fingerprint))
    empty_masks = {issue.message for issue in issues if issue.category == EMPTY_MASK_CATEGORY}
    issues += _find_empty_clips(frames, empty_masks)
    issues += _find_shared_masks(frames, empty_masks)
    groups = find_groups(frames)
    issues += _find_split_leakage(frames, fingerprinted_frames, groups)
    issues += _describe_groups(groups)
    for frame, duplicate in find_duplicates_within_splits(fingerprinted_frames):
        message = f"{frame.image_path} is a duplicate of {duplicate.image_path}"
        issues.append(_create_warning("duplicate", message))
    return sorted(issues, key=lambda issue: not issue.is_error)


def write_issues(path: Path, issues: Sequence[DatasetIssue]) -> None:
    """Write ``issues`` as CSV, with the columns ``level``, ``kind`` and ``file``."""
    rows = [
        ["fault" if issue.is_error else "note", issue.category, issue.message] for issue in issues
    ]
    write_csv(path, [["level", "kind", "file"], *rows])


def inspect_frame(frame: FrameRecord) -> tuple[list[DatasetIssue], Fingerprint | None]:
    """Return the issues of ``frame`` and, if it is usable, the fingerprint of its image."""
    message = find_missing_file(frame)
    if message:
        return [_create_error("missing file", message)], None
    mask_path = frame.mask_path
    try:
        message = find_misalignment(frame)
        if message:
            return [_create_error(MISALIGNED_MASK_CATEGORY, message)], None
        image = read_image(Path(frame.image_path))
        mask = read_mask(mask_path) if mask_path else None
    except PolypError as error:
        return [_create_error("unreadable file", str(error))], None
    if mask_path is None or mask is None:
        return [], compute_fingerprint(image)
    if mask.shape != image.shape[:2]:
        message = f"{mask_path} has shape {mask.shape}, but its image has {image.shape[:2]}"
        return [_create_error(MISALIGNED_MASK_CATEGORY, message)], None
    return list(_find_mask_warnings(mask, mask_path)), compute_fingerprint(image)


def _find_mask_warnings(mask: np.ndarray, path: Path) -> Iterator[DatasetIssue]:
    if not mask.any():
        yield _create_warning(EMPTY_MASK_CATEGORY, str(path))
    elif mask.mean() > MAX_FOREGROUND_FRACTION:
        yield _create_warning("mask that is nearly all polyp, or inverted", str(path))
    # Compression gives every JPEG mask intermediate values.
    if path.is_file() and path.suffix.lower() not in (".jpg", ".jpeg"):
        pixels = flatten_alpha(read_pixels(path))
        if pixels.ndim == 2 and ((pixels != pixels.min()) & (pixels != pixels.max())).any():
            yield _create_warning("mask with more than two values", str(path))


def _find_empty_clips(
    frames: Sequence[FrameRecord], empty_masks: set[str]
) -> Iterator[DatasetIssue]:
    for clip_frames in group_by_clip(frames):
        first_frame = clip_frames[0]
        masks = {str(frame.mask_path) for frame in clip_frames if frame.mask_path}
        if first_frame.clip and masks and masks <= empty_masks:
            message = (
                f"{first_frame.subset}/{first_frame.clip}, which scores 0 in the published Dice"
            )
            yield _create_warning("clip with only empty masks", message)


def _find_shared_masks(
    frames: Sequence[FrameRecord], empty_masks: Collection[str]
) -> Iterator[DatasetIssue]:
    pairs = {(str(frame.mask_path), frame.image_path) for frame in frames if frame.mask_path}
    image_counts = Counter(mask for mask, _ in pairs)
    for mask, image_count in sorted(image_counts.items()):
        if image_count > 1 and mask not in empty_masks:
            yield _create_error("one mask for several images", mask)


def _find_split_leakage(
    frames: Sequence[FrameRecord],
    fingerprinted_frames: FingerprintedFrames,
    groups: Sequence[Sequence[FrameRecord]],
) -> Iterator[DatasetIssue]:
    """Find images and patients in two splits. In a published split, these are only warnings."""
    published_subsets = {
        (split, subset)
        for (split, subset), subset_frames in group_by_subset(frames).items()
        if len(subset_frames) in get_published_counts(subset)
    }

    def is_published(pair: Sequence[FrameRecord]) -> bool:
        return all((frame.split, frame.subset) in published_subsets for frame in pair)

    reported_paths: set[str] = set()
    for pair in find_duplicates_across_splits(fingerprinted_frames):
        reported_paths.update(frame.image_path for frame in pair)
        first, second = (f"{frame.image_path} ({frame.split})" for frame in pair)
        yield _create_leakage_issue(
            "near-copy on both sides of a split",
            f"{first} is a near-duplicate of {second}",
            is_published(pair),
        )
    for group in groups:
        related_pair = _find_related_pair(group, reported_paths)
        if related_pair:
            first, second = (f"{frame.image_path} ({frame.split})" for frame in related_pair)
            yield _create_leakage_issue(
                "related images on both sides of a split",
                f"{first} and {second} seem to show one patient, by their names or content. If "
                "they do not, state their patients in a manifest",
                is_published(related_pair),
            )
    for pair in find_shared_patients(frames):
        first, second = (
            f"{frame.subset}/{frame.clip or frame.name} ({frame.split})" for frame in pair
        )
        yield _create_leakage_issue(
            "patient on both sides of a split",
            f"{first} and {second} both belong to patient {pair[0].patient}",
            is_published(pair) or any(is_seen_subset(frame.subset) for frame in pair),
        )


def _find_related_pair(
    group: Sequence[FrameRecord], reported_paths: Collection[str]
) -> tuple[FrameRecord, FrameRecord] | None:
    """Return an unreported image with no patient, and a frame of ``group`` in another split."""
    frames_by_split = {frame.split: frame for frame in group if frame.split}
    for frame in group:
        if frame.split and not frame.patient and frame.image_path not in reported_paths:
            for split, other_frame in frames_by_split.items():
                if split != frame.split:
                    return frame, other_frame
    return None


def _describe_groups(groups: Sequence[Sequence[FrameRecord]]) -> Iterator[DatasetIssue]:
    for group in groups:
        if len(group) > 1 and not all(frame.patient for frame in group):
            first, *_, last = sorted(group, key=lambda frame: bool(frame.patient))
            message = f"{len(group)} images, such as {first.image_path} and {last.image_path}"
            yield _create_warning("related images, which a fold or holdout keeps together", message)


def _create_leakage_issue(category: str, message: str, is_published: bool) -> DatasetIssue:
    if is_published:
        return _create_warning(f"{category}, as published", message)
    return _create_error(category, message)


def _create_error(category: str, message: str) -> DatasetIssue:
    return DatasetIssue(category, is_error=True, message=message)


def _create_warning(category: str, message: str) -> DatasetIssue:
    return DatasetIssue(category, is_error=False, message=message)
