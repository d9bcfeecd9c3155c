"""Measure each tracked region of a segmentation at the size of the frame."""

from typing import NamedTuple

import cv2
import numpy as np

from mmseg_polyp.field_of_view.field_of_view import Box
from mmseg_polyp.streaming.postprocessor import FrameSegmentation, logits_to_probability


class Polyp(NamedTuple):
    """One polyp, or one candidate, in one frame.

    Attributes:
        track: The track id, which is constant across the frames of a video.
        box: The bounding box (x, y, width, height) in frame coordinates.
        area: The number of pixels.
        confidence: The mean probability of those pixels.
    """

    track: int
    box: Box
    area: int
    confidence: float


# The uint8 mask of each polyp, cropped to its box.
type PolypMasks = dict[Polyp, np.ndarray]


def measure_polyps(segmentation: FrameSegmentation, track_id_map: np.ndarray) -> PolypMasks:
    """Partition the upsampled mask by an (h, w) ``track_id_map``, in order of track id."""
    view_box = segmentation.view.box
    row_indices = _compute_nearest_indices(track_id_map.shape[0], view_box.height)
    column_indices = _compute_nearest_indices(track_id_map.shape[1], view_box.width)
    # Each id occurs at the start of a run, and there are far fewer runs than pixels.
    flat_ids = track_id_map.ravel()
    track_ids = {int(flat_ids[0]), *flat_ids[1:][flat_ids[1:] != flat_ids[:-1]].tolist()} - {0}
    polyp_masks = {}
    for track_id in sorted(track_ids):
        track_region = (track_id_map == track_id).view(np.uint8)
        # Only the bounding box of the region is upsampled.
        x, y, width, height = cv2.boundingRect(track_region)
        top, bottom = np.searchsorted(row_indices, (y, y + height)).tolist()
        left, right = np.searchsorted(column_indices, (x, x + width)).tolist()
        mask = segmentation.view_mask[top:bottom, left:right].view(np.uint8)
        if len(track_ids) > 1:
            mask = mask & track_region.take(column_indices[left:right], 1)[row_indices[top:bottom]]
        if not mask.any():
            continue
        x, y, width, height = cv2.boundingRect(mask)
        mask = mask[y : y + height, x : x + width]
        box = Box(left + x, top + y, width, height)
        probability = logits_to_probability(segmentation.view_logits[box.slices])
        polyp = Polyp(
            track=track_id,
            box=box._replace(x=view_box.x + box.x, y=view_box.y + box.y),
            area=cv2.countNonZero(mask),
            confidence=cv2.mean(probability, mask)[0],
        )
        polyp_masks[polyp] = mask
    return polyp_masks


def _compute_nearest_indices(input_length: int, output_length: int) -> np.ndarray:
    """Compute the input index of each output pixel in a nearest-neighbor resize of one axis."""
    return ((np.arange(output_length) + 0.5) * input_length / output_length).astype(int)
