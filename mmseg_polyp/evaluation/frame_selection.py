"""Selection of the frames that a qualitative figure shows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mmseg_polyp.errors import PolypError

from .comparison import Comparison
from .protocols import FrameResult

MAX_LISTED_MATCHES = 5


class SelectedFrame(NamedTuple):
    """A frame of a subset, and its result in the first run of each method that scored it."""

    subset_name: str
    results: dict[str, FrameResult]

    @property
    def name(self) -> str:
        """The full name of the frame, which :func:`find_named_frames` accepts."""
        frame = next(iter(self.results.values()))
        return _join_name(self.subset_name, frame.clip, frame.stem)


def find_named_frames(comparison: Comparison, names: Sequence[str]) -> list[SelectedFrame]:
    """Find the frame for each of ``names``, which have the form ``[<set>/][<clip>/]<stem>``."""
    locations = {
        f"/{_join_name(subset_name, *key)}": (subset_name, key)
        for subset_name in comparison.subset_names
        for result in comparison.get_results(subset_name)
        for key in result.frame_indices
    }
    frames = []
    for name in names:
        matches = [full_name for full_name in locations if full_name.endswith(f"/{name}")]
        if f"/{name}" in locations:
            matches = [f"/{name}"]
        if not matches:
            raise PolypError(
                f"no scored frame is named {name!r}: expected a name without a file suffix, such "
                f"as {next(iter(locations))[1:]}"
            )
        if len(matches) > 1:
            examples = ", ".join(match[1:] for match in matches[:MAX_LISTED_MATCHES])
            raise PolypError(
                f"{len(matches)} frames are named {name!r}: use one such as {examples}"
            )
        frames.append(_select_frame(comparison, *locations[matches[0]]))
    return frames


def find_most_different_frames(comparison: Comparison, count: int) -> list[SelectedFrame]:
    """Find the ``count`` frames with the largest range of Dice over methods, one per clip."""
    candidates = []
    for subset_name in comparison.subset_names:
        results = comparison.get_results(subset_name)
        if len(results) < 2:
            continue
        keys = [
            key
            for key in results[0].frame_indices
            if all(key in result.frame_indices for result in results[1:])
        ]
        dice = [
            result.compute_frame_dice()[[result.frame_indices[key] for key in keys]]
            for result in results
        ]
        ranges = np.ptp(dice, axis=0)
        # The frames of a clip are near duplicates. A still image has no clip name.
        best_indices: dict[object, int] = {}
        for index in np.argsort(-ranges, kind="stable"):
            best_indices.setdefault(keys[index][0] or index, index)
        candidates += [(ranges[index], subset_name, keys[index]) for index in best_indices.values()]
    if not candidates:
        raise PolypError("no frame was scored by two methods: name the frames to show (--frames)")
    candidates.sort(key=lambda candidate: -candidate[0])
    return [_select_frame(comparison, name, key) for _, name, key in candidates[:count]]


def _select_frame(comparison: Comparison, subset_name: str, key: tuple[str, str]) -> SelectedFrame:
    results = {}
    for method in comparison.get_methods(subset_name):
        result = method.results[subset_name]
        if key in result.frame_indices:
            results[method.name] = result.get_frame(result.frame_indices[key])
    return SelectedFrame(subset_name, results)


def _join_name(*parts: str) -> str:
    return "/".join(filter(None, parts))
