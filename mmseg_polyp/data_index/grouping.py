"""Group the still images that have no patient, so that a split does not separate related ones.

The groups are computed once for a run, and are recorded in its config as ``splits.encode_groups``
writes them. Applying them decodes no image.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import groupby, pairwise, starmap
from pathlib import Path

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from mmseg_polyp.errors import PolypError
from mmseg_polyp.fileio.images import read_image
from mmseg_polyp.utils.concurrency import map_in_threads, track_progress

from .duplicates import Fingerprint, compute_fingerprint, find_neighbor_pairs
from .name_groups import (
    find_derived_names,
    find_prefix_groups,
    get_name_key,
    list_directory_sequences,
    split_numbered_sequences,
)
from .records import FrameRecord
from .similarity import compute_texture_similarity, crop_to_tissue, is_reoriented_duplicate

# Of 30,000 random pairs of real still images, 0.1% have a texture similarity above 0.46, and 0.01%
# above 0.52. Consecutively numbered images are one run while they exceed the first threshold, and
# a run is a video if one of its pairs exceeds the second.
RUN_THRESHOLD = 0.45
ADJACENT_THRESHOLD = 0.65
# Nearest neighbors are the most similar of many pairs, so they need a higher threshold.
NEIGHBOR_THRESHOLD = 0.8


def find_groups(
    frames: Sequence[FrameRecord], fingerprints: Sequence[Fingerprint | None] | None = None
) -> list[list[FrameRecord]]:
    """Partition ``frames`` into patients, and groups of images related by name or by content.

    Args:
        frames: The frames, of any number of datasets.
        fingerprints: :func:`compute_tissue_fingerprint` of each frame, or None for one that is
            unreadable. By default the images are read, unless every frame has a patient.
    """
    groups = DisjointSet(range(len(frames)))
    first_indices: dict[str, int] = {}
    for index, frame in enumerate(frames):
        if frame.patient or frame.image_path:
            groups.merge(index, first_indices.setdefault(get_name_key(frame), index))
    if not all(frame.patient for frame in frames):
        if fingerprints is None:
            results = map_in_threads(_read_fingerprint, (frame.image_path for frame in frames))
            fingerprints = list(track_progress(results, "grouping images", len(frames)))
        for indices in list_directory_sequences(frames):
            for pair in _find_sequence_links(frames, fingerprints, indices):
                groups.merge(*pair)
        _merge_duplicates(frames, fingerprints, groups)
    return [
        [frames[index] for index in indices] for indices in sorted(map(sorted, groups.subsets()))
    ]


def compute_tissue_fingerprint(image: np.ndarray) -> Fingerprint:
    """Compute the fingerprint of the tissue in an (H, W, 3) RGB ``image``, ignoring the screen."""
    return compute_fingerprint(crop_to_tissue(image))


def _read_fingerprint(image_path: str) -> Fingerprint | None:
    # Validation reports an unreadable file.
    with suppress(PolypError):
        return compute_tissue_fingerprint(read_image(Path(image_path)))
    return None


def _find_sequence_links(
    frames: Sequence[FrameRecord],
    fingerprints: Sequence[Fingerprint | None],
    indices: Sequence[int],
) -> Iterator[tuple[int, int]]:
    """Yield the pairs of related frames among ``indices``, which are in natural order."""

    @cache
    def get_similarity(first_index: int, second_index: int) -> float:
        first, second = fingerprints[first_index], fingerprints[second_index]
        if first is None or second is None:
            return 0
        return compute_texture_similarity(first.thumbnail, second.thumbnail)

    def is_video(video_indices: Sequence[int]) -> bool:
        similarities = list(starmap(get_similarity, pairwise(video_indices)))
        return bool(similarities) and float(np.median(similarities)) > RUN_THRESHOLD

    for sequence in split_numbered_sequences(frames, indices):
        for _, run in groupby(
            pairwise(sequence), lambda pair: get_similarity(*pair) > RUN_THRESHOLD
        ):
            pairs = list(run)
            if max(starmap(get_similarity, pairs)) > ADJACENT_THRESHOLD:
                yield from pairs
        # These pairs bridge a single blurred frame.
        for pair in zip(sequence, sequence[2:], strict=False):
            if get_similarity(*pair) > ADJACENT_THRESHOLD:
                yield pair
    for group in (
        *find_prefix_groups(frames, indices, is_video),
        *find_derived_names(frames, indices),
    ):
        yield from pairwise(group)


def _merge_duplicates(
    frames: Sequence[FrameRecord], fingerprints: Sequence[Fingerprint | None], groups: DisjointSet
) -> None:
    readable = [(index, value) for index, value in enumerate(fingerprints) if value is not None]
    pairs = find_neighbor_pairs([fingerprint for _, fingerprint in readable])
    for first_position, second_position in track_progress(pairs, "comparing images"):
        first_index, first = readable[first_position]
        second_index, second = readable[second_position]
        if frames[first_index].patient and frames[second_index].patient:
            continue
        if groups.connected(first_index, second_index):
            continue
        thumbnails = first.thumbnail, second.thumbnail
        if compute_texture_similarity(*thumbnails) > NEIGHBOR_THRESHOLD or is_reoriented_duplicate(
            *thumbnails
        ):
            groups.merge(first_index, second_index)
