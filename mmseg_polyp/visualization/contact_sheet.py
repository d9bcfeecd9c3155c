"""A grid of sample frames with their masks, for the visual inspection of a dataset."""

import math
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from mmseg_polyp.data_index.audit import inspect_frame
from mmseg_polyp.data_index.records import FrameRecord, group_by_subset
from mmseg_polyp.field_of_view import redact_image
from mmseg_polyp.fileio.images import read_image
from mmseg_polyp.fileio.masks import read_mask

from .drawing import create_thumbnail, draw_image_grid, draw_mask

TILE_SIZE = 192
MAX_ROW_COUNT = 64
MAX_CAPTION_LENGTH = 26


def draw_contact_sheet(frames: Sequence[FrameRecord], column_count: int = 8) -> np.ndarray | None:
    """Draw one row of evenly spaced labeled frames for each subset, with their masks overlaid.

    Only tissue is drawn, since the rest of a screen may identify the patient.

    Args:
        frames: The frames of a dataset. Unusable ones are omitted.
        column_count: The maximum number of frames in a row.

    Returns:
        An (H, W, 3) RGB image, or None if no sampled frame is usable.
    """
    frames_by_subset = group_by_subset(frame for frame in frames if frame.mask)
    rows = []
    for (_, subset), subset_frames in islice(frames_by_subset.items(), MAX_ROW_COUNT):
        stride = math.ceil(len(subset_frames) / column_count)
        row = _draw_row(subset, subset_frames[::stride])
        if row:
            rows.append(row)
    return draw_image_grid(rows, TILE_SIZE) if rows else None


def _draw_row(subset: str, frames: Sequence[FrameRecord]) -> list[tuple[str, np.ndarray]]:
    """Return a caption and a thumbnail for each usable frame. The first caption is ``subset``."""
    row: list[tuple[str, np.ndarray]] = []
    for frame in frames:
        _, fingerprint = inspect_frame(frame)
        if fingerprint is None:
            continue
        image = redact_image(read_image(Path(frame.image_path)))
        if frame.mask_path:
            image = draw_mask(image, read_mask(frame.mask_path))
        caption = (frame.clip or frame.name) if row else subset
        row.append((caption[-MAX_CAPTION_LENGTH:], create_thumbnail(image, TILE_SIZE)))
    return row
