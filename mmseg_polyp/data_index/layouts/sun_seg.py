"""SUN-SEG: ``<subset>/{Frame,GT}/<clip>/``, with the frame order encoded in the file names."""

import re

from mmseg_polyp.fileio.directories import get_natural_sort_key

TRAIN_SUBSET = "TrainDataset"
TEST_SUBSETS = (
    "TestEasyDataset/Seen",
    "TestEasyDataset/Unseen",
    "TestHardDataset/Seen",
    "TestHardDataset/Unseen",
)
IMAGE_DIRECTORY = "Frame"
MASK_DIRECTORY = "GT"
FRAME_RATE = 30.0
PUBLISHED_COUNTS = {
    TRAIN_SUBSET: {19544: "SUN-SEG"},
    "TestEasyDataset/Seen": {4719: "SUN-SEG"},
    "TestEasyDataset/Unseen": {12351: "SUN-SEG"},
    "TestHardDataset/Seen": {3882: "SUN-SEG"},
    "TestHardDataset/Unseen": {8640: "SUN-SEG"},
}
MISSING_IMAGES_HINT = "for SUN-SEG, GT but no Frame: its frames are a separate download"
# The groups are the three counters that define the temporal order.
FRAME_NAME_PATTERN = re.compile(r"_(\d+)-\d+_(?:a(\d+)|Negative)_\w*?image(\d+)$")
CLIP_NAME_PATTERN = re.compile(r"(?P<case>case\d+)(_\d+)?")


def get_frame_sort_key(name: str) -> tuple:
    """Return the key that sorts frame stems in temporal order.

    SUN-SEG's stems sort by their three counters, and all others in natural order (2 before 10).
    """
    match = FRAME_NAME_PATTERN.search(name)
    counters = [int(counter or 0) for counter in match.groups()] if match else []
    return counters, get_natural_sort_key(name)


def is_frame_name(stem: str) -> bool:
    """Return whether ``stem`` is the name of a SUN-SEG frame."""
    return FRAME_NAME_PATTERN.search(stem) is not None


def is_polyp_free_frame(stem: str) -> bool:
    """Return whether ``stem`` names a frame of SUN's polyp-free videos, which have no masks."""
    return "_Negative_" in stem


def parse_case(clip: str) -> str:
    """Return the case (patient) of ``clip``, as ``case7`` for ``case7_2``, or an empty string."""
    match = CLIP_NAME_PATTERN.fullmatch(clip.lower())
    return match["case"] if match else ""


def is_published_clip(subset: str, clip: str, stem: str) -> bool:
    """Return whether the frame ``stem`` of ``clip`` has SUN-SEG's file name or directory names."""
    if not clip:
        return False
    is_published_subset = subset.rpartition("/")[2] in (TRAIN_SUBSET, "Seen", "Unseen")
    return (is_published_subset and bool(parse_case(clip))) or is_frame_name(stem)


def is_seen_subset(subset: str) -> bool:
    """Return whether ``subset`` is a ``Seen`` set, which shares cases with training by design."""
    return subset.rpartition("/")[2] == "Seen"
