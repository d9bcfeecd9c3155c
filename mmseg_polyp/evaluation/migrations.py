"""Migrations of results files from earlier format versions."""

from itertools import groupby
from operator import itemgetter

import numpy as np

from .frame_table import FrameTable

# Maps each attribute of FrameResult to its key in formats 1 and 2.
FORMAT_2_KEYS = {
    "clip": "clip",
    "stem": "stem",
    "image_path": "image",
    "mask_path": "mask",
    "prediction_path": "prediction",
    "references": "references",
    "position": "position",
    "is_endpoint": "is_end",
    "patient": "patient",
}
FORMAT_2_DEFAULTS = {"position": 0, "is_end": False, "patient": ""}


def migrate_frames(subset_record: dict, format_version: int) -> FrameTable:
    """Convert the frames of a subset of format 1 or 2, which store one object for each frame."""
    if format_version == 1:
        _add_frame_positions(subset_record)
    records = subset_record["frames"]
    attributes = {
        name: [record.get(key, FORMAT_2_DEFAULTS.get(key)) for record in records]
        for name, key in FORMAT_2_KEYS.items()
    }
    # NumPy converts null, which stands for NaN.
    values = {
        key: np.array([record["values"][key] for record in records], float)
        for key in (records[0]["values"] if records else ())
    }
    return FrameTable(attributes, values)


def _add_frame_positions(subset_record: dict) -> None:
    """Add ``position`` and ``is_end``. Format 1 stored every frame of a clip in order instead."""
    for clip, clip_records in groupby(subset_record["frames"], key=itemgetter("clip")):
        if not clip and subset_record["protocol"] == "image":
            continue
        frame_records = list(clip_records)
        for position, record in enumerate(frame_records):
            record.update(position=position, is_end=position in (0, len(frame_records) - 1))
