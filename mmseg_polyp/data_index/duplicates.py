"""Find duplicate images by nearest-neighbor search, without comparing all pairs."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import cv2
import numpy as np
from scipy.spatial import KDTree

from mmseg_polyp.utils.concurrency import track_progress

from .records import FrameRecord
from .similarity import THUMBNAIL_SIZE, create_gray_thumbnail, is_near_duplicate

NEIGHBOR_COUNT = 3
# Re-encoding or resizing an image changes no pixel of its 16 x 16 thumbnail by more than this.
MAX_DUPLICATE_DIFFERENCE = 2.5


class Fingerprint(NamedTuple):
    """A thumbnail, and three descriptors for nearest-neighbor search.

    Attributes:
        thumbnail: (32, 32) grayscale.
        color_descriptor: (12,) quartile means of each channel. Robust to camera translation.
        spatial_descriptor: (16,) standardized 4 x 4 intensities. Robust to brightness changes.
        spectral_descriptor: (14,) magnitudes of the lowest frequencies. Robust to brightness
            changes, flips and rotations by 90 degrees.
    """

    thumbnail: np.ndarray
    color_descriptor: np.ndarray
    spatial_descriptor: np.ndarray
    spectral_descriptor: np.ndarray


type FingerprintedFrames = Sequence[tuple[FrameRecord, Fingerprint]]


def compute_fingerprint(image: np.ndarray) -> Fingerprint:
    """Compute the fingerprint, about 1 kB, of an (H, W, 3) RGB ``image``."""
    resized = cv2.resize(image, (THUMBNAIL_SIZE, THUMBNAIL_SIZE), interpolation=cv2.INTER_AREA)
    sorted_channels = np.sort(resized.reshape(-1, 3), axis=0)
    quartile_means = sorted_channels.reshape(4, -1, 3).mean(axis=1, dtype=np.float32)
    thumbnail = create_gray_thumbnail(resized)
    grid = cv2.resize(thumbnail.astype(np.float32), (4, 4), interpolation=cv2.INTER_AREA).ravel()
    magnitudes = np.abs(cv2.dct(thumbnail.astype(np.float32))[:5, :5])
    # The first coefficient is the brightness.
    spectrum = np.sqrt((magnitudes + magnitudes.T)[np.triu_indices(5)][1:])
    return Fingerprint(
        thumbnail,
        color_descriptor=quartile_means.ravel(),
        spatial_descriptor=(grid - grid.mean()) / (grid.std() + 1),
        spectral_descriptor=spectrum / (np.linalg.norm(spectrum) + 1e-3),
    )


def find_neighbor_pairs(fingerprints: Sequence[Fingerprint]) -> list[tuple[int, int]]:
    """Return the index pairs of the nearest neighbors under any descriptor, in sorted order."""
    if not fingerprints:
        return []
    pairs: set[tuple[int, int]] = set()
    for name in ("color_descriptor", "spatial_descriptor", "spectral_descriptor"):
        descriptors = np.array([getattr(fingerprint, name) for fingerprint in fingerprints])
        # The nearest neighbor is the query itself, or the first of its exact copies.
        neighbor_indices = _query_descriptors(descriptors, descriptors, NEIGHBOR_COUNT + 1)
        for index, indices in enumerate(neighbor_indices.tolist()):
            pairs.update(
                (min(index, other), max(index, other)) for other in indices if other != index
            )
    return sorted(pairs)


def find_duplicates_across_splits(
    frames: FingerprintedFrames,
) -> Iterator[tuple[FrameRecord, FrameRecord]]:
    """Yield each frame that has a near-duplicate in a larger split, with that near-duplicate."""
    frames_by_split = _group_by_split(frames)
    splits = [split for split in frames_by_split if split]
    splits.sort(key=lambda split: -len(frames_by_split[split]))
    for larger_split, smaller_split in combinations(splits, 2):
        references = frames_by_split[larger_split]
        queries = frames_by_split[smaller_split]
        neighbor_indices = np.hstack(
            [
                _find_nearest_neighbors(references, queries, descriptor_name)
                for descriptor_name in ("color_descriptor", "spatial_descriptor")
            ]
        )
        for (frame, fingerprint), indices in zip(
            track_progress(queries, "comparing splits"), neighbor_indices, strict=True
        ):
            for index in dict.fromkeys(indices):
                neighbor, neighbor_fingerprint = references[index]
                if _is_same_image(fingerprint, neighbor_fingerprint) or is_near_duplicate(
                    fingerprint.thumbnail, neighbor_fingerprint.thumbnail
                ):
                    yield frame, neighbor
                    break


def find_duplicates_within_splits(
    frames: FingerprintedFrames,
) -> Iterator[tuple[FrameRecord, FrameRecord]]:
    """Yield each frame that duplicates an earlier frame of its split, with that earlier frame."""
    for split_frames in _group_by_split(frames).values():
        neighbor_indices = _find_nearest_neighbors(split_frames, split_frames, "color_descriptor")
        for frame_index, indices in enumerate(neighbor_indices):
            frame, fingerprint = split_frames[frame_index]
            for index in indices:
                if index >= frame_index:
                    continue
                neighbor, neighbor_fingerprint = split_frames[index]
                # A stationary camera produces identical frames within one clip.
                if frame.clip and (frame.subset, frame.clip) == (neighbor.subset, neighbor.clip):
                    continue
                if _is_same_image(fingerprint, neighbor_fingerprint):
                    yield frame, neighbor
                    break


def _group_by_split(
    frames: FingerprintedFrames,
) -> dict[str, list[tuple[FrameRecord, Fingerprint]]]:
    frames_by_split = defaultdict(list)
    for frame, fingerprint in frames:
        frames_by_split[frame.split].append((frame, fingerprint))
    return frames_by_split


def _find_nearest_neighbors(
    references: FingerprintedFrames, queries: FingerprintedFrames, descriptor_name: str
) -> np.ndarray:
    """Return indices into ``references``, of shape (len(queries), at most NEIGHBOR_COUNT)."""
    return _query_descriptors(
        _stack_descriptors(references, descriptor_name),
        _stack_descriptors(queries, descriptor_name),
        NEIGHBOR_COUNT,
    )


def _query_descriptors(
    references: np.ndarray, queries: np.ndarray, neighbor_count: int
) -> np.ndarray:
    # A k-d tree cannot partition equal points, and would visit all of them for each query.
    unique_descriptors, first_indices = np.unique(references, axis=0, return_index=True)
    ranks = list(range(1, min(neighbor_count, len(unique_descriptors)) + 1))
    _, indices = KDTree(unique_descriptors).query(queries, ranks, eps=1)
    return first_indices[indices]


def _stack_descriptors(frames: FingerprintedFrames, descriptor_name: str) -> np.ndarray:
    return np.array([getattr(fingerprint, descriptor_name) for _, fingerprint in frames])


def _is_same_image(first: Fingerprint, second: Fingerprint) -> bool:
    difference = cv2.subtract(first.thumbnail, second.thumbnail, dtype=cv2.CV_32F)
    difference = cv2.resize(difference, (16, 16), interpolation=cv2.INTER_AREA)
    return np.abs(difference).max() <= MAX_DUPLICATE_DIFFERENCE
