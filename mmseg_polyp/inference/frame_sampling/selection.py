"""Keep a bounded pool of candidate frames, and select a diverse subset of it."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.stats import rankdata

from mmseg_polyp.field_of_view.field_of_view import FieldOfView

# PolypGen's training and validation frames mostly score 0.07 to 0.15, and 0.03 to 0.06 if blurred.
MIN_SHARPNESS = 0.06
# A frame is also blurred below this fraction of the 90th percentile of its video.
MIN_RELATIVE_SHARPNESS = 0.8
# Two descriptors with a higher correlation show the same image, as in a frozen video.
MAX_CORRELATION = 0.995
# The weight of the least uncertain candidate, relative to that of the most uncertain one.
MIN_UNCERTAINTY_WEIGHT = 0.15


@dataclass(frozen=True, eq=False)
class Candidate:
    """What is kept of a frame until the selection. It holds no image.

    Attributes:
        video: The name of the video.
        frame_index: The index in the full video.
        timestamp: In seconds. None for an image file.
        uncertainty: The mean entropy of the model's probabilities.
        sharpness: The result of ``compute_sharpness``.
        descriptor: The result of ``compute_descriptor``.
        view: The field of view.
        polygons: The (N, 2) contour of each predicted polyp, in frame coordinates.
    """

    video: str
    frame_index: int
    timestamp: float | None
    uncertainty: float
    sharpness: float
    descriptor: np.ndarray
    view: FieldOfView
    polygons: Sequence[np.ndarray]


class CandidatePool:
    """Keep the best frame of each temporal bin. Bins double in length when there are too many.

    Args:
        capacity: The maximum number of candidates, unless there are more videos than that.
    """

    def __init__(self, capacity: int):
        self.capacity = capacity
        self._bin_length = 1
        self._bins: dict[tuple[str, int], tuple[float, Candidate]] = {}

    @property
    def candidates(self) -> list[Candidate]:
        """The best frame of each bin, in the order of the bins."""
        return [candidate for _, candidate in self._bins.values()]

    def offer_frame(
        self, video: str, frame_index: int, priority: float, build: Callable[[], Candidate]
    ) -> None:
        """Keep the result of ``build`` if ``priority`` is the highest in the frame's bin."""
        key = (video, frame_index // self._bin_length)
        if key not in self._bins or priority > self._bins[key][0]:
            self._bins[key] = (priority, build())
        while len(self._bins) > self.capacity and any(index for _, index in self._bins):
            self._merge_bins()

    def _merge_bins(self) -> None:
        self._bin_length *= 2
        merged_bins: dict[tuple[str, int], tuple[float, Candidate]] = {}
        for (video, bin_index), entry in self._bins.items():
            key = (video, bin_index // 2)
            if key not in merged_bins or entry[0] > merged_bins[key][0]:
                merged_bins[key] = entry
        self._bins = merged_bins


def compute_priority(uncertainty: float, sharpness: float) -> float:
    """Rank the frames of one bin. Sharpness dominates, because blur also raises uncertainty."""
    return sharpness**4 * (uncertainty + 1e-4)


def select_candidates(candidates: Sequence[Candidate], count: int) -> list[Candidate]:
    """Select up to ``count`` unblurred candidates, greedily.

    Each step takes the highest product of the uncertainty rank, the sharpness, and the distances in
    appearance and in time to the nearest selected frame. No video gets a second frame while
    another has none.
    """
    candidates = _remove_blurred(candidates)
    if not candidates:
        return []
    descriptors = np.stack([candidate.descriptor for candidate in candidates])
    videos = np.array([candidate.video for candidate in candidates])
    ranks = rankdata([candidate.uncertainty for candidate in candidates]) / len(candidates)
    weights = MIN_UNCERTAINTY_WEIGHT + (1 - MIN_UNCERTAINTY_WEIGHT) * ranks
    weights *= [candidate.sharpness for candidate in candidates]
    frame_indices = np.array([candidate.frame_index for candidate in candidates])
    # Beyond half the spacing of a uniform sample, the distance in time no longer matters.
    total_length = sum(np.ptp(frame_indices[videos == video]) + 1 for video in set(videos))
    spacing = total_length / (2 * count)
    time_distances = np.ones(len(candidates))
    max_correlations = np.full(len(candidates), -1.0)
    is_new_video = np.ones(len(candidates), bool)
    selected: list[Candidate] = []
    while len(selected) < count:
        is_eligible = max_correlations < MAX_CORRELATION
        if (is_eligible & is_new_video).any():
            is_eligible &= is_new_video
        if not is_eligible.any():
            break
        distances = np.sqrt((1 - max_correlations).clip(min=0)) * time_distances
        index = int(np.where(is_eligible, weights * distances, -1).argmax())
        selected.append(candidates[index])
        max_correlations = np.maximum(max_correlations, descriptors @ descriptors[index])
        max_correlations[index] = 1
        is_other_video = videos != videos[index]
        is_new_video &= is_other_video
        gaps = np.abs(frame_indices - frame_indices[index]) / spacing
        time_distances = np.minimum(time_distances, np.where(is_other_video, 1, gaps))
    return selected


def _remove_blurred(candidates: Sequence[Candidate]) -> list[Candidate]:
    sharpness_by_video = defaultdict(list)
    for candidate in candidates:
        sharpness_by_video[candidate.video].append(candidate.sharpness)
    thresholds = {
        video: max(MIN_SHARPNESS, MIN_RELATIVE_SHARPNESS * float(np.percentile(values, 90)))
        for video, values in sharpness_by_video.items()
    }
    return [
        candidate for candidate in candidates if candidate.sharpness >= thresholds[candidate.video]
    ]
