"""Recognize the frames of videos among annotated images, and give each video a clip."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from mmseg_polyp.errors import DatasetError

from ..layouts.clip_classifier import MIN_VERIFIED_IMAGE_COUNT, ClipClassifier
from ..layouts.name_patterns import CLIP_PATTERN, parse_split
from ..records import FrameRecord, infer_patient
from .annotations import AnnotatedImage
from .image_finder import UPLOAD_PREFIX_PATTERN

SAMPLE_PATTERN = re.compile(r"(?P<video>.+)_sample_(?P<number>\d{6,})")
# CVAT appends a counter to the name of a frame if an earlier task of the project has that name.
CVAT_PATTERN = re.compile(r"frame_(?P<number>\d{6,})(_(?P<video>\d+))?")
# The names that state a video: colon_mp4-0012 (Roboflow), colon_frame_12 and video3_0012.
VIDEO_FRAME_PATTERNS = [
    re.compile(r"(?P<video>.+)[._](mp4|avi|mov|mkv|mpg|wmv|webm)[ _-]+(?P<number>\d+)", re.I),
    re.compile(r"(?P<video>.*[^ _-])[ _-]+frame[ _-]?(?P<number>\d+)", re.I),
    re.compile(
        r"(?P<video>(.*[ _-])?(clip|seq|sequence|vid|video)[ _-]?\d+)[ _-](?P<number>\d+)", re.I
    ),
]
# With any other numbered name, the similarity of the images decides.
NUMBERED_PATTERN = re.compile(r"(?P<video>.*?)[ _.-]*(?P<number>\d+)")
GENERIC_PREFIXES = ("frame", "image", "img")
ROBOFLOW_SUFFIX_PATTERN = re.compile(r"_[a-z]{3,4}\.rf\.\w+$", re.I)


class FrameName(NamedTuple):
    """What the name of an image states about its video.

    Attributes:
        video: The part of the name that the frames of one video share. It may be empty.
        number: The frame number, if there is one.
        kind: ``"sample"``, ``"cvat"``, ``"video"``, or ``""`` if the name may be a still's.
    """

    video: str
    number: int | None
    kind: str


class _Entry(NamedTuple):
    item: AnnotatedImage
    record: FrameRecord
    name: FrameName


def format_sample_name(video: str, frame_index: int) -> str:
    """Return the stem of a sampled frame, which is imported as a still of the patient ``video``."""
    return f"{video}_sample_{frame_index:06}"


def parse_frame_names(items: Sequence[AnnotatedImage]) -> list[FrameName]:
    """Parse the name of each item, without what annotation tools add to it."""
    stems = [ROBOFLOW_SUFFIX_PATTERN.sub("", item.name.rpartition("/")[2]) for item in items]
    # A date has the form of an upload id, but repeats, or has no letter in any name.
    prefixes = [match[0][:8] for match in map(UPLOAD_PREFIX_PATTERN.match, stems) if match]
    if len(set(prefixes)) == len(prefixes) and not "".join(prefixes).isdigit():
        stems = [UPLOAD_PREFIX_PATTERN.sub("", stem) for stem in stems]
    names = []
    for item, stem in zip(items, stems, strict=True):
        name = _parse_stem(stem)
        if item.video:
            number = name.number if item.frame_number is None else item.frame_number
            name = FrameName(re.sub(r"[\\/:]", "_", item.video).strip("."), number, "video")
        names.append(name)
    return names


def index_items_by_frame(
    items: Sequence[AnnotatedImage], first_frame: int
) -> dict[int, AnnotatedImage]:
    """Map frame indices to the annotated ``items`` of one video, numbered from ``first_frame``."""
    items = [item for item in items if item.rasterize_mask]
    names = parse_frame_names(items)
    videos = sorted({name.video for name in names if name.kind})
    if len(videos) > 1:
        raise DatasetError(
            f"the annotations are of {len(videos)} videos, such as {videos[-1]}: import one "
            "video's, or import them with their images"
        )
    items_by_index = {}
    for item, name in zip(items, names, strict=True):
        match = re.search(r"(\d+)\D*$", item.name.rpartition("/")[2])
        number = int(match[1]) if name.number is None and match else name.number
        if number is None or number < first_frame or number - first_frame in items_by_index:
            raise DatasetError(
                f"{item.name} must end in a unique frame number of at least {first_frame}"
            )
        items_by_index[number - first_frame] = item
    return items_by_index


def assign_videos(
    items: Sequence[AnnotatedImage], records: Sequence[FrameRecord], source_name: str
) -> list[str]:
    """Set the clip or patient of ``records``, and the ``frame_number`` of ``items``, in place.

    Args:
        items: The images, in the order of the source.
        records: Their metadata, with the split and the patient that directories state.
        source_name: The clip name for frames whose paths do not name their video.

    Returns:
        A message for each clip that was recognized only by the similarity of its images.
    """
    names = parse_frame_names(items)
    indices_by_directory = defaultdict(list)
    for index, (item, record) in enumerate(zip(items, records, strict=True)):
        # A dataset's layout or manifest may already state a clip or a patient.
        if not (record.subset and (record.clip or record.is_patient_stated)):
            indices_by_directory[record.split, item.name.rpartition("/")[0]].append(index)
    messages = []
    for (split, directory), indices in indices_by_directory.items():
        _resolve_cvat_videos(names, [index for index in indices if names[index].kind == "cvat"])
        entries = [_Entry(items[index], records[index], names[index]) for index in indices]
        messages += _assign_directory(entries, directory, f"{source_name}-{split}".rstrip("-"))
    return messages


def _assign_directory(entries: Sequence[_Entry], directory: str, default_name: str) -> list[str]:
    """Assign the videos among the images of one ``directory``, and return messages."""
    parts = [name.replace(":", "") for name in directory.split("/") if name.strip(".")]
    prefix = "/".join(name for name in parts if name != "images" and not parse_split(name))
    default_name = prefix or default_name
    # The layout of an indexed dataset has already classified its directories.
    is_indexed = bool(entries[0].record.subset)
    is_clip_directory = not is_indexed and bool(CLIP_PATTERN.fullmatch(Path(directory).name))
    groups = defaultdict(list)
    for entry in entries:
        if is_clip_directory and not entry.name.kind:
            entry = entry._replace(name=FrameName("", None, "video"))
        groups[entry.name.video, entry.name.kind].append(entry)
    messages = []
    for (video, kind), group in groups.items():
        if not kind and (is_indexed or not _has_continuous_images(group)):
            continue
        if not video or (is_clip_directory and len(groups) == 1):
            clip = default_name
        elif kind == "cvat":
            clip = f"{default_name}_{video}"
        else:
            clip = f"{prefix}/{video}".lstrip("/")
        if is_clip_directory and len(groups) > 1:
            _assign_patient(group, default_name)
        numbers = [entry.name.number for entry in group if entry.name.number is not None]
        # Sampled frames are not consecutive, and augmented copies repeat a frame number.
        if kind == "sample" or len(set(numbers)) < len(numbers):
            _assign_patient(group, video if kind == "sample" else clip)
        else:
            for item, record, name in group:
                record.clip, item.frame_number = clip, name.number
        if not kind:
            messages.append(f"grouped {len(group)} similar numbered images as the video {clip}")
    return messages


def _assign_patient(entries: Sequence[_Entry], video: str) -> None:
    for entry in entries:
        entry.record.patient = entry.record.patient or infer_patient(video)
        entry.record.is_patient_stated = True


def _parse_stem(stem: str) -> FrameName:
    patterns = [(SAMPLE_PATTERN, "sample"), (CVAT_PATTERN, "cvat")]
    patterns += [(pattern, "video") for pattern in VIDEO_FRAME_PATTERNS]
    for pattern, kind in [*patterns, (NUMBERED_PATTERN, "")]:
        match = pattern.fullmatch(stem)
        if match:
            video = (match["video"] or "").replace(":", "").strip(".")
            is_generic = not kind and video.lower() in GENERIC_PREFIXES
            return FrameName("" if is_generic else video, int(match["number"]), kind)
    return FrameName(stem, None, "")


def _resolve_cvat_videos(names: list[FrameName], indices: Sequence[int]) -> None:
    """Replace the counters of CVAT's frame names by video indices, in place.

    The counter is the number of earlier videos that have the frame. So after the end of a short
    video, the frames of all later videos have lower counters, and only their order identifies them.
    """
    counters_by_number = defaultdict(set)
    for index in indices:
        counters_by_number[names[index].number].add(int(names[index].video or 0))
    counter_sets = {frozenset(counters) for counters in counters_by_number.values()}
    if len(counter_sets) < 2 or any(max(counters) >= len(counters) for counters in counter_sets):
        return
    occurrence_counts: Counter[int | None] = Counter()
    video_index, previous_number = 0, -1
    for index in indices:
        name = names[index]
        assert name.number is not None
        if name.number <= previous_number:
            video_index += 1
        is_in_export_order = int(name.video or 0) == occurrence_counts[name.number]
        if not is_in_export_order or video_index >= max(map(len, counter_sets)):
            raise DatasetError(
                "the frames are from a CVAT project with videos of different lengths, and neither "
                f"their names nor their order state the video of frame {name.number}: export the "
                "project as CVAT for images, or export each task"
            )
        occurrence_counts[name.number] += 1
        previous_number = name.number
        names[index] = name._replace(video=str(video_index) if video_index else "")


def _has_continuous_images(entries: Sequence[_Entry]) -> bool:
    """Return whether numbered images look like consecutive frames."""
    images_by_number = {entry.name.number or 0: entry.item.image for entry in entries}
    paths = [image for _, image in sorted(images_by_number.items()) if isinstance(image, Path)]
    return len(paths) >= MIN_VERIFIED_IMAGE_COUNT and ClipClassifier().is_input_clip(paths)
