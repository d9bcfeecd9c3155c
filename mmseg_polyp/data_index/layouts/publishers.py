"""Metadata that the publishers of datasets document, but that directory names do not encode."""

from collections.abc import Sequence

from ..records import FrameRecord, group_by_subset
from . import clinicdb, data_science_bowl, isic, kvasir, polypgen, pranet, sun_seg

# Each table maps a subset name to {frame count: release}. One name can be in several tables.
PUBLISHED_COUNT_TABLES = (
    pranet.PUBLISHED_COUNTS,
    sun_seg.PUBLISHED_COUNTS,
    kvasir.PUBLISHED_COUNTS,
    clinicdb.PUBLISHED_COUNTS,
    isic.PUBLISHED_COUNTS,
    data_science_bowl.PUBLISHED_COUNTS,
)


def get_published_counts(subset: str) -> dict[int, str]:
    """Map each frame count with which ``subset`` was published to the name of that release."""
    counts: dict[int, str] = {}
    for table in PUBLISHED_COUNT_TABLES:
        for published_name, published_counts in table.items():
            if f"/{subset}".endswith(f"/{published_name}"):
                counts |= published_counts
    return counts


def apply_publisher_metadata(frames: Sequence[FrameRecord], root_name: str) -> None:
    """Set CVC-ClinicDB's patients, and PolypGen's subsets, patients and splits, in place.

    Args:
        frames: Records that are not finalized.
        root_name: The name of the indexed directory, which stands in for an empty subset name.
    """
    for (_, subset), subset_frames in group_by_subset(frames).items():
        if clinicdb.contains_clinicdb_frames(subset or root_name, subset_frames):
            clinicdb.assign_patients(subset_frames)
        elif polypgen.is_candidate_frame(subset_frames[0]):
            for frame in subset_frames:
                polypgen.assign_metadata(frame, assign_split=bool(subset))
