"""Derive output paths, splits, patients and clips from the relative paths of annotated images."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest
from pathlib import PurePosixPath

from mmseg_polyp.errors import DatasetError

from ..layouts.name_patterns import (
    IMAGE_DIRECTORY_PATTERN,
    PATIENT_PATTERN,
    parse_split,
)
from ..records import DataIndex, FrameRecord
from .annotations import AnnotatedImage, ImportParameterError
from .video_frames import assign_videos


def create_output_names(items: Sequence[AnnotatedImage]) -> list[str]:
    """Return a relative output path, without a suffix, for each item. Collisions are an error."""
    names = []
    for item in items:
        # The name of an item from an indexed dataset already starts with its split.
        has_split = item.metadata.subset or item.name.startswith(f"{item.metadata.split}/")
        prefix = "" if has_split else item.metadata.split
        names.append(_sanitize_relative_path(f"{prefix}/{item.name}"))
    [(name, count)] = Counter(name.casefold() for name in names).most_common(1)
    if count > 1:
        raise DatasetError(f"{count} images are named {name}: import one annotation file at a time")
    return names


def infer_item_metadata(
    items: Sequence[AnnotatedImage], source_name: str, patients: str
) -> DataIndex:
    """Return a record with the split, subset, clip and patient of each item, and warnings.

    Args:
        items: The images.
        source_name: The clip name for video frames that are in no directory.
        patients: ``"folders"`` if each top-level directory is a patient, ``"unknown"`` if not, or
            empty to raise ``ImportParameterError`` where that matters.
    """
    records = [replace(item.metadata, name="", error="") for item in items]
    for item, record in zip(items, records, strict=True):
        if not record.subset:
            _assign_directory_metadata(record, item.name)
    warnings = assign_videos(items, records, source_name)
    # Directories may be patients, which a split must keep together, or may mean anything else.
    top_directories = _find_top_directories([item.name for item in items])
    if len(set(top_directories) - {""}) < 2:
        return DataIndex(records, warnings)
    for record, directory in zip(records, top_directories, strict=True):
        if record.subset or record.patient or directory in ("", record.clip):
            continue
        if not patients:
            raise ImportParameterError(
                f"the images are in several directories, such as {directory}. Set patients to "
                "folders if each is one patient, and otherwise to unknown",
                parameters=["patients"],
            )
        if patients == "folders":
            record.patient = directory
            record.is_patient_stated = True
    return DataIndex(records, warnings)


def _assign_directory_metadata(record: FrameRecord, item_name: str) -> None:
    directories = item_name.split("/")[:-1]
    record.split = record.split or next(filter(None, map(parse_split, directories)), "")
    record.patient = next(filter(PATIENT_PATTERN.fullmatch, directories), "").lower()
    record.is_patient_stated = bool(record.patient)


def _find_top_directories(item_names: Sequence[str]) -> list[str]:
    """Return each item's directory at the first depth at which the items differ.

    Split directories and image directories do not count.
    """
    paths = []
    for item_name in item_names:
        directories = _sanitize_relative_path(item_name).split("/")[:-1]
        paths.append(
            [
                name
                for name in directories
                if not parse_split(name) and not IMAGE_DIRECTORY_PATTERN.fullmatch(name)
            ]
        )
    for names_at_depth in zip_longest(*paths, fillvalue=""):
        if len(set(names_at_depth)) > 1:
            return list(names_at_depth)
    return [""] * len(item_names)


def _sanitize_relative_path(path: str) -> str:
    """Remove the components with which ``path`` could escape its base directory."""
    parts = PurePosixPath(path).parts
    return "/".join(part.replace(":", "") for part in parts if part.strip("./"))
