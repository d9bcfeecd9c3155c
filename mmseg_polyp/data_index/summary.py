"""Summarize an index for the user."""

from collections.abc import Sequence

from .layouts.publishers import get_published_counts
from .records import POLYP_FREE, UNLABELLED, FrameRecord, group_by_subset

SUMMARY_COLUMNS = (
    "set",
    "split",
    "frames",
    "clips",
    "patients",
    "polyp-free",
    "unlabelled",
    "published",
)


def build_summary_rows(frames: Sequence[FrameRecord]) -> list[list[str]]:
    """Return a header, and one row of counts for each ``(split, subset)`` of ``frames``."""
    rows = [list(SUMMARY_COLUMNS)]
    for (split, subset), subset_frames in group_by_subset(frames).items():
        masks = [frame.mask for frame in subset_frames]
        counts = (
            len(subset_frames),
            len({frame.clip for frame in subset_frames if frame.clip}),
            len({frame.patient for frame in subset_frames if frame.patient}),
            masks.count(POLYP_FREE),
            masks.count(UNLABELLED),
        )
        published_counts = ", ".join(
            f"{count} ({release})" for count, release in get_published_counts(subset).items()
        )
        count_cells = [str(count) if count else "-" for count in counts]
        rows.append([subset, split or "-", *count_cells, published_counts])
    return rows


def describe_unpaired_files(frames: Sequence[FrameRecord]) -> list[str]:
    """Return a warning for the images with no mask, and one for the masks with no image."""
    warnings = []
    errors = [frame.error for frame in frames if frame.error]
    if errors:
        warnings.append(
            f"{len(errors)} images have no mask, and are listed as unlabelled: {errors[0]}"
        )
    unpaired_masks = [frame.mask for frame in frames if not frame.image_path]
    if unpaired_masks:
        warnings.append(f"{len(unpaired_masks)} masks have no image, such as {unpaired_masks[0]}")
    return warnings
