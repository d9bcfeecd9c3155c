"""Assign each polyp in a video a track id that persists across gaps and splits. Torch-free."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

MAX_GAP_SECONDS = 1.0
MAX_GAP_FRAMES = 10  # Applies to frames without timestamps.
MAX_FRAME_INTERVAL_SECONDS = 5.0  # A longer interval between two frames ends every track.
MAX_SPLIT_SECONDS = 0.5  # Fragments that stay apart for longer are separate polyps.
# Both distances are fractions of the field of view.
MERGE_DISTANCE = 0.04  # Components within this distance are one polyp.
MAX_DISPLACEMENT = 0.4  # Between two detections of one track.
MIN_COVERAGE = 0.5  # A region covers another one if it contains this fraction of it.
GRID_SIZE = 64  # Regions are compared on a square grid, since the mask size may change.


class _Region:
    """A non-empty set of cells of the grid. ``center`` and ``radius`` are fractions of its size."""

    def __init__(self, cells: np.ndarray):
        self.cells = cells
        moments = cv2.moments(cells, binaryImage=True)
        self.area = moments["m00"]
        self.center = complex(moments["m10"], moments["m01"]) / (self.area * GRID_SIZE)
        self.radius = (self.area / np.pi) ** 0.5 / GRID_SIZE

    @classmethod
    def from_contour(cls, contour: np.ndarray, mask_shape: tuple[int, ...]) -> _Region:
        vertices = (contour * GRID_SIZE // mask_shape[::-1]).astype(np.int32)
        return cls(cv2.fillPoly(np.zeros((GRID_SIZE, GRID_SIZE), np.uint8), [vertices], 1))

    @cached_property
    def bitset(self) -> int:
        """One bit for each cell, which makes an intersection cheap."""
        return int.from_bytes(np.packbits(self.cells).tobytes())

    def __or__(self, other: _Region) -> _Region:
        return _Region(self.cells | other.cells)

    def compute_intersection(self, other: _Region) -> int:
        return (self.bitset & other.bitset).bit_count()

    def compute_iou(self, other: _Region) -> float:
        intersection = self.compute_intersection(other)
        return intersection / (self.area + other.area - intersection)

    def covers(self, other: _Region) -> bool:
        return self.compute_intersection(other) >= MIN_COVERAGE * other.area

    def move_to(self, center: complex) -> _Region:
        """Translate the region to ``center``. Cells that leave the grid wrap around."""
        offset = GRID_SIZE * (center - self.center)
        return _Region(np.roll(self.cells, (round(offset.imag), round(offset.real)), (0, 1)))


@dataclass
class _Track:
    """The last detection of a polyp.

    Attributes:
        region: The union of its fragments.
        timestamp: The time of that detection.
        frame_count: The number of frames with a detection.
        split_timestamp: The time since which it has had several fragments, or None if it has one.
    """

    region: _Region
    timestamp: float
    frame_count: int = 1
    split_timestamp: float | None = None

    def is_fragment(self, region: _Region, main_region: _Region) -> bool:
        """Return whether the two regions were both part of this track, which may have moved."""
        if self.region.covers(region):
            return True
        if abs(region.center - main_region.center) > 4 * self.region.radius:
            return False
        moved_region = self.region.move_to((region | main_region).center)
        return moved_region.covers(region) and moved_region.covers(main_region)

    def can_split(self, timestamp: float) -> bool:
        return self.split_timestamp is None or timestamp - self.split_timestamp < MAX_SPLIT_SECONDS

    def update(self, fragments: Sequence[_Region], timestamp: float) -> None:
        self.region = fragments[0]
        for fragment in fragments[1:]:
            self.region |= fragment
        self.timestamp = timestamp
        self.frame_count += 1
        if len(fragments) == 1:
            self.split_timestamp = None
        elif self.split_timestamp is None:
            self.split_timestamp = timestamp


class TrackIdAssigner:
    """Assign the track ids of one video, starting from 1. It uses no future frame."""

    def __init__(self) -> None:
        self._tracks: dict[int, _Track] = {}
        self._last_track_id = 0
        self._frame_count = 0
        self._previous_timestamp = 0.0

    @property
    def active_track_ids(self) -> frozenset[int]:
        """The ids of the tracks that may continue in the next frame."""
        return frozenset(self._tracks)

    def assign_ids(
        self, mask: np.ndarray, timestamp: float | None = None, is_scene_cut: bool = False
    ) -> np.ndarray | None:
        """Label the polyps of the next frame.

        Args:
            mask: The (h, w) boolean foreground mask.
            timestamp: The time of the frame in seconds. If None, gaps are measured in frames.
            is_scene_cut: Whether the frame starts a new scene, which ends every track.

        Returns:
            An (h, w) int32 map with the track id on and around each polyp and 0 elsewhere, or
            None if ``mask`` is empty.
        """
        self._frame_count += 1
        if timestamp is None:
            timestamp = self._frame_count * MAX_GAP_SECONDS / MAX_GAP_FRAMES
        if is_scene_cut or timestamp - self._previous_timestamp > MAX_FRAME_INTERVAL_SECONDS:
            self._tracks = {}
        self._remove_expired_tracks()
        self._previous_timestamp = timestamp
        if not mask.any():
            return None

        contours = _find_merged_contours(mask)
        regions = [_Region.from_contour(contour, mask.shape) for contour in contours]
        indices_by_track_id = self._match_regions(regions, timestamp)
        track_ids = {}
        for track_id, indices in indices_by_track_id.items():
            self._tracks[track_id].update([regions[index] for index in indices], timestamp)
            track_ids.update(dict.fromkeys(indices, track_id))
        track_id_map = np.zeros(mask.shape, np.int32)
        for index, contour in enumerate(contours):
            track_id = track_ids.get(index) or self._start_track(regions[index], timestamp)
            cv2.drawContours(track_id_map, [contour], 0, track_id, cv2.FILLED)
        return track_id_map

    def _remove_expired_tracks(self) -> None:
        # A gap is measured up to the previous frame, the last one known to lack the polyp. Frames
        # that are sampled a few seconds apart therefore do not end a track.
        self._tracks = {
            track_id: track
            for track_id, track in self._tracks.items()
            if self._previous_timestamp - track.timestamp < MAX_GAP_SECONDS
        }

    def _match_regions(self, regions: Sequence[_Region], timestamp: float) -> dict[int, list[int]]:
        """Map the id of each continued track to the indices of its regions, the main one first.

        Overlap has priority over distance, so that a fragment never continues a distant track.
        """
        matches: dict[int, list[int]] = {}
        unmatched_indices = set(range(len(regions)))

        def add_fragment(track_id: int, index: int) -> None:
            track, indices = self._tracks[track_id], matches[track_id]
            if track.can_split(timestamp) and track.is_fragment(
                regions[index], regions[indices[0]]
            ):
                indices.append(index)
                unmatched_indices.remove(index)

        for track_id, index in [*self._rank_by_overlap(regions), *self._rank_by_distance(regions)]:
            if index not in unmatched_indices:
                continue
            if track_id in matches:
                add_fragment(track_id, index)
            else:
                matches[track_id] = [index]
                unmatched_indices.remove(index)
        # A small fragment of a large polyp may be out of range of its center.
        for track_id in matches:
            for index in sorted(unmatched_indices):
                add_fragment(track_id, index)
        return matches

    def _rank_by_overlap(self, regions: Sequence[_Region]) -> list[tuple[int, int]]:
        """List the (track id, region index) pairs of which one covers the other, by IoU."""
        pairs = []
        for index, region in enumerate(regions):
            tracks = {
                track_id: track
                for track_id, track in self._tracks.items()
                if region.covers(track.region) or track.region.covers(region)
            }
            if len(tracks) > 1:
                # Merged tracks continue as the longest one, so that the id does not flip, unless
                # that one can continue in another region.
                longest_id, longest = max(tracks.items(), key=lambda item: item[1].frame_count)
                if not any(
                    longest.region.covers(other) for other in regions if other is not region
                ):
                    tracks = {longest_id: longest}
            for track_id, track in tracks.items():
                pairs.append((-region.compute_iou(track.region), track_id, index))
        return [(track_id, index) for _, track_id, index in sorted(pairs)]

    def _rank_by_distance(self, regions: Sequence[_Region]) -> list[tuple[int, int]]:
        """List the (track id, region index) pairs within range, by change of center and radius."""
        pairs = []
        for track_id, track in self._tracks.items():
            for index, region in enumerate(regions):
                cost = abs(region.center - track.region.center)
                cost += abs(region.radius - track.region.radius)
                if cost < MAX_DISPLACEMENT + region.radius:
                    pairs.append((cost, track_id, index))
        return [(track_id, index) for _, track_id, index in sorted(pairs)]

    def _start_track(self, region: _Region, timestamp: float) -> int:
        self._last_track_id += 1
        self._tracks[self._last_track_id] = _Track(region, timestamp)
        return self._last_track_id


def _find_merged_contours(mask: np.ndarray) -> Sequence[np.ndarray]:
    """Find the outer contours in raster order, after merging nearby components by dilation."""
    kernel_size = max(round(MERGE_DISTANCE * min(mask.shape)) | 1, 3)  # Odd, to be centered.
    dilated = cv2.dilate(mask.view(np.uint8), np.ones((kernel_size, kernel_size), np.uint8))
    contours, _ = cv2.findContours(dilated, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return contours[::-1]
