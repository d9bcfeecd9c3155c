"""Find the still images whose file names state a common patient, video or source image."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from mmseg_polyp.fileio.directories import DIGITS_PATTERN, get_natural_sort_key

from .patient_ids import normalize_patient_id, parse_augmentation_source
from .records import FrameRecord, get_stem

PATIENT_TOKEN_PATTERN = re.compile(
    r"(?<![a-z0-9])(?P<id>(?:pat|pt|case|p)[ _-]?\d+)(?![a-z0-9])", re.IGNORECASE
)
# After a whole word, the number may be followed by letters, as in patient12a and patient_id_3img1.
PATIENT_WORD_PATTERN = re.compile(
    r"(?<![a-z0-9])(?P<word>patient|subject)[ _-]?(?:(?:id|no|nr)[ _-]?)?(?P<number>\d+)",
    re.IGNORECASE,
)
# Matches video3_0012 and colon_mp4-0012.
VIDEO_PATTERN = re.compile(
    r"(?P<video>(?:.*[ _.-])?(?:video|vid|clip|seq|sequence)[ _-]?\d+|.+[._](?:mp4|avi|mov|mkv))"
    r"[ _.#-].*",
    re.IGNORECASE,
)
COPY_PATTERN = re.compile(
    r"(?P<source>.+?)(?:[ _-]+(?:aug(?:mented)?|copy|[hv]?flip(?:ped)?|mirror(?:ed)?|rot(?:ated?)?"
    r"|crop(?:ped)?|blur(?:red)?|noise|bright(?:ness)?|zoom)"
    r"(?:[ _-]?(?:\d{1,4}|[hv]|lr|ud))?){1,4}",
    re.IGNORECASE,
)
NUMBERED_PATTERN = re.compile(
    r"(?P<prefix>.+?)[ _.-](?:(?:frame|image|img|f)[ _-]?)?\d+", re.IGNORECASE
)
SEPARATOR_PATTERN = re.compile(r"[ _.-]+")
# Fewer prefixes are more likely to be classes or hospitals than patients.
MIN_PREFIX_COUNT = 3
MAX_IMAGES_PER_EXAMINATION = 20


def get_name_key(frame: FrameRecord) -> str:
    """Return a key that the frames of one patient, video or source image share."""
    if frame.patient:
        return normalize_patient_id(frame.patient)
    stem = _get_source_stem(frame)
    word_match = PATIENT_WORD_PATTERN.search(stem)
    if word_match:
        return normalize_patient_id(word_match["word"] + word_match["number"])
    patient_match = PATIENT_TOKEN_PATTERN.search(stem)
    if patient_match:
        return normalize_patient_id(patient_match["id"])
    video_match = VIDEO_PATTERN.fullmatch(stem)
    if video_match:
        return normalize_patient_id(video_match["video"])
    if parse_augmentation_source(get_stem(frame.image_path)):
        return f"{os.sep}{stem}"
    # Unrelated images in two directories may have one name.
    return f"{_get_directory(frame)}{os.sep}{stem}"


def list_directory_sequences(frames: Sequence[FrameRecord]) -> list[list[int]]:
    """Return, for each directory, the indices of its frames with no patient, in natural order."""
    indices_by_directory = defaultdict(list)
    for index, frame in enumerate(frames):
        if not frame.patient:
            indices_by_directory[_get_directory(frame)].append(index)
    return [
        sorted(indices, key=lambda index: get_natural_sort_key(get_stem(frames[index].image_path)))
        for indices in indices_by_directory.values()
    ]


def split_numbered_sequences(
    frames: Sequence[FrameRecord], indices: Sequence[int]
) -> list[list[int]]:
    """Partition ``indices`` into the images whose names differ only in their numbers."""
    indices_by_pattern = defaultdict(list)
    for index in indices:
        indices_by_pattern[DIGITS_PATTERN.sub("0", _get_source_stem(frames[index]))].append(index)
    return list(indices_by_pattern.values())


def find_prefix_groups(
    frames: Sequence[FrameRecord],
    indices: Sequence[int],
    is_video: Callable[[Sequence[int]], bool],
) -> Iterator[list[int]]:
    """Yield the images named ``<prefix>_<number>`` whose prefix is an examination or a video.

    Args:
        frames: All frames.
        indices: The frames of one directory, in natural order.
        is_video: Returns whether the frames at some indices look like one video.
    """
    indices_by_prefix = defaultdict(list)
    for index in indices:
        match = NUMBERED_PATTERN.fullmatch(_get_source_stem(frames[index]))
        if match:
            indices_by_prefix[match["prefix"].casefold()].append(index)
    if len(indices_by_prefix) < MIN_PREFIX_COUNT:
        return
    for prefix, prefix_indices in indices_by_prefix.items():
        has_id = any(map(str.isdecimal, prefix))
        if (has_id and len(prefix_indices) <= MAX_IMAGES_PER_EXAMINATION) or is_video(
            prefix_indices
        ):
            yield prefix_indices


def find_derived_names(
    frames: Sequence[FrameRecord], indices: Sequence[int]
) -> Iterator[list[int]]:
    """Yield each of ``indices`` with the images that extend its name, as ``a_2`` and ``a (2)``."""
    indices_by_stem = {get_stem(frames[index].image_path): index for index in indices}
    derived_indices = defaultdict(list)
    for stem, index in indices_by_stem.items():
        for separator in SEPARATOR_PATTERN.finditer(stem):
            source_index = indices_by_stem.get(stem[: separator.start()])
            if source_index is not None:
                derived_indices[source_index].append(index)
    for source_index, copy_indices in derived_indices.items():
        # A file manager gives any number of unrelated files the names image, image (2) and so on.
        has_id = any(map(str.isdecimal, get_stem(frames[source_index].image_path)))
        if has_id or len(derived_indices) >= MIN_PREFIX_COUNT:
            yield [source_index, *copy_indices]


def _get_source_stem(frame: FrameRecord) -> str:
    """Return the stem of the image, without the suffix that marks an augmented copy."""
    stem = get_stem(frame.image_path)
    stem = parse_augmentation_source(stem) or stem
    match = COPY_PATTERN.fullmatch(stem)
    if not match:
        return stem
    # In polyp_crop_001, the number identifies the image.
    is_numbered = stem[-1].isdecimal() and not any(map(str.isdecimal, match["source"]))
    return stem if is_numbered else match["source"]


def _get_directory(frame: FrameRecord) -> str:
    return frame.image_path.rpartition(os.sep)[0]
