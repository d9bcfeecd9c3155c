"""PolypGen: still images in ``data_C1`` to ``data_C6``, and clips in ``sequenceData``.

The publisher tests on the sixth center. The validation sequences are this project's choice.
"""

import re
from pathlib import Path

from ..records import FrameRecord

STILLS_DIRECTORY_REGEX = r"data_C\d"
POLYP_FREE_DIRECTORY_REGEX = r"negativeOnly|seq\d+_neg"
STILLS_PATH_PATTERN = re.compile(r".*/data_C(?P<center>[1-6])/masks_C(?P=center)")
SEQUENCE_PATH_PATTERN = re.compile(r".*/seq(?P<number>\d+)/masks_seq(?P=number)")
POLYP_FREE_PATH_PATTERN = re.compile(r".*/negativeOnly/seq\d+_neg")
SUBSET_SUFFIX_PATTERN = re.compile(
    rf"({STILLS_DIRECTORY_REGEX}|(sequenceData/)?(positive|negativeOnly))$"
)
TEST_CENTER = "C6"
FIRST_TEST_SEQUENCE = 16
VALIDATION_SEQUENCES = (5, 6, 10, 11)
# Maps a sequence to another sequence of the same procedure.
SAME_PATIENT_SEQUENCES = {10: 6, 8: 7}
C2_FRAMES_OF_SEQUENCE_5 = {f"EndoCV2021_00{number}" for number in range(1349, 1355)}


def is_candidate_frame(frame: FrameRecord) -> bool:
    """Return False if ``frame`` cannot be PolypGen's. This is cheaper than matching its path."""
    return re.search("C[1-6]|seq", frame.mask + frame.clip) is not None


def assign_metadata(frame: FrameRecord, assign_split: bool) -> None:
    """Set the subset, patient and split of ``frame``, if its path is in PolypGen's layout.

    Args:
        frame: The record to modify. A split that it already has takes precedence.
        assign_split: False if only one center or sequence is indexed, which has no splits.
    """
    directory = Path(frame.mask_path or frame.image_path).parent.as_posix()
    if match := STILLS_PATH_PATTERN.fullmatch(directory):
        subset = f"C{match['center']}"
        split = "test" if subset == TEST_CENTER else "train"
        if subset == "C2" and frame.name in C2_FRAMES_OF_SEQUENCE_5:
            # In training these frames would leak a validation patient, and in validation they
            # would form a subset of only six frames.
            split = ""
            frame.patient = "PolypGen/seq5"
    elif match := SEQUENCE_PATH_PATTERN.fullmatch(directory):
        number = int(match["number"])
        frame.patient = f"PolypGen/seq{SAME_PATIENT_SEQUENCES.get(number, number)}"
        if number >= FIRST_TEST_SEQUENCE:
            subset, split = f"{TEST_CENTER}-sequences", "test"
        else:
            subset = "sequences"
            split = "val" if number in VALIDATION_SEQUENCES else "train"
    elif POLYP_FREE_PATH_PATTERN.fullmatch(directory):
        subset, split = "polyp-free-sequences", "train"
        frame.patient = f"PolypGen/{frame.clip}"
    else:
        return
    frame.subset = SUBSET_SUFFIX_PATTERN.sub("", frame.subset) + subset
    if assign_split and not frame.split:
        frame.split = split
