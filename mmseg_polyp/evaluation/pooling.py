"""The results of one subset, pooled over the seeds and folds of a method."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from .events import EVENT_METRICS, ClipEvents
from .frame_table import FrameResult, FrameTable
from .functional.attributes import COMPUTED_ATTRIBUTES, PolypTrajectory, compute_attributes
from .functional.frame_metrics import MASK_AREA_KEY
from .functional.jackknife import ScoreSamples
from .protocols import FRAME_AVERAGED_METRICS, SubsetResult, compute_nan_mean

# Identifies a frame across runs: its clip and its stem.
FrameKey = tuple[str, str]

# These are a maximum of a mean curve or a median, so they are no sum over images or clips.
UNRESAMPLED_METRICS = ("max_dice", "max_iou", "max_e_measure", "first_detection_s")
LISTING_COLUMNS = ("clip", "stem", "is_endpoint")
REQUIRED_FRAMES = {
    "false_alarm_rate": "polyp-free frames",
    "flicker": "consecutive frames of a clip",
}


class PooledResult:
    """The scored frames of one subset in several runs, as arrays.

    A unit is a group of frames with equal weight: an image, or a clip. The runs of one seed are
    disjoint folds, which together score each unit once.

    Args:
        run_results: The result of the subset in each run.
        seeds: The training seed of each run. By default, each run has another one.
        is_cross_validated: Whether the frames are held-out folds of the training split.

    Attributes:
        split: The split of the frames, or ``"held-out"``. Empty if it is unknown.
        frame_indices: The index in the pooled arrays of each frame that any run scored.
    """

    def __init__(
        self,
        run_results: Sequence[SubsetResult],
        seeds: Sequence[Hashable] | None = None,
        is_cross_validated: bool = False,
    ):
        self.run_results = run_results
        self.protocol = run_results[0].protocol
        self.split = "held-out" if is_cross_validated else run_results[0].split
        self.min_duration = run_results[0].min_duration
        self._seed_indices = _enumerate_values(seeds or range(len(run_results)))

        # Seeds list the same frames, so only the first run with each listing is indexed.
        listings = [[result.columns[name] for name in LISTING_COLUMNS] for result in run_results]
        first_runs = [listings.index(listing) for listing in listings]
        run_rows = {
            index: self._index_scored_rows(run_results[index])
            for index in dict.fromkeys(first_runs)
        }
        # The first run that scored each frame, and its row there.
        sources: dict[FrameKey, tuple[int, int]] = {}
        for run_index, rows in run_rows.items():
            for key in rows.keys() - sources.keys():
                sources[key] = run_index, rows[key]
        positions = [result.columns["position"] for result in run_results]
        ordered = sorted(
            (clip, positions[run_index][row], stem, run_index, row)
            for (clip, stem), (run_index, row) in sources.items()
        )
        self.frame_indices = {(frame[0], frame[2]): index for index, frame in enumerate(ordered)}
        self._sources = [frame[3:] for frame in ordered]
        pooled_rows = {
            run_index: np.array([rows.get(key, -1) for key in self.frame_indices])
            for run_index, rows in run_rows.items()
        }
        # (runs, frames) the row of each frame in each run, or -1.
        self._rows = np.array([pooled_rows[run_index] for run_index in first_runs])
        self._unit_indices = np.arange(len(ordered))
        if self.protocol != "image":
            self._unit_indices = _enumerate_values(clip for clip, _ in self.frame_indices)

    @property
    def has_geometry(self) -> bool:
        """Whether the runs store mask geometry and tags, which formats 1 and 2 do not."""
        return all("frame_width" in result.columns for result in self.run_results)

    @property
    def has_event_scores(self) -> bool:
        """Whether every run has some event metric."""
        return all(result.clip_events for result in self.run_results)

    @cached_property
    def attribute_masks(self) -> dict[str, np.ndarray]:
        """The (frames,) boolean selection of each computed attribute and each tag that occurs."""
        if not self.has_geometry:
            return {}
        indices_by_tag = defaultdict(list)
        for index, tags in enumerate(self._get_attribute("tags")):
            for tag in tags:
                indices_by_tag[f"{tag} (tag)" if tag in COMPUTED_ATTRIBUTES else tag].append(index)
        masks = {}
        for name, indices in [*self._find_computed_attributes(), *sorted(indices_by_tag.items())]:
            if indices:
                masks[name] = np.zeros(len(self.frame_indices), bool)
                masks[name][indices] = True
        return masks

    def describe_runs(self) -> str:
        """Return a text such as ``"3 seeds"``."""
        run_count, seed_count = len(self.run_results), self._seed_indices.max() + 1
        seeds = "1 seed" if seed_count == 1 else f"{seed_count} seeds"
        return seeds if run_count == seed_count else f"{run_count} folds of {seeds}"

    def count_scored_frames(self, attribute: str | None = None) -> int:
        """Count the distinct frames that any run scored, optionally those with ``attribute``."""
        return int(self._select_frames(attribute).sum())

    def count_patients(self, attribute: str | None = None) -> int:
        """Count the groups that intervals resample, optionally those with ``attribute``."""
        return len(
            np.unique(self._unit_patients[self._unit_indices[self._select_frames(attribute)]])
        )

    def get_patient_indices(self, metric: str) -> np.ndarray:
        """Return the patient of each unit of ``metric``. A unit without a patient has its own."""
        if metric in EVENT_METRICS:
            return _enumerate_values(clip.patient or (clip.clip,) for clip in self._clips.values())
        return self._unit_patients

    def get_frame(self, index: int) -> FrameResult:
        """Return the result of the frame ``index`` in the first run that scored it."""
        run_index, row = self._sources[index]
        return get_frame_result(self.run_results[run_index], row)

    def compute_frame_dice(self) -> np.ndarray:
        """Return :func:`compute_frame_dice` of each frame in the first run that scored it."""
        names = ("dice", "false_alarm_rate")
        return compute_frame_dice({name: self._get_first_values(name) for name in names})

    def compute_score(self, metric: str, attribute: str | None = None) -> float:
        """Compute the mean of ``metric`` over runs, or NaN if it is undefined."""
        if attribute is None and (len(self.run_results) == 1 or metric in UNRESAMPLED_METRICS):
            return compute_nan_mean(self._compute_run_scores(metric))
        terms = self._compute_run_terms(metric, attribute)
        if terms is None:
            return np.nan
        return float(np.nanmean(terms.numerators, axis=0).sum() / terms.denominators.sum())

    def compute_standard_deviation(self, metric: str, attribute: str | None = None) -> float:
        """Compute the sample standard deviation of ``metric`` over runs, or NaN for one run."""
        scores = self._compute_run_scores(metric, attribute)
        scores = scores[~np.isnan(scores)]
        return float(scores.std(ddof=1)) if len(scores) > 1 else np.nan

    def compute_samples(self, metric: str, attribute: str | None = None) -> ScoreSamples | None:
        """Return the terms of ``metric`` for each seed and unit, or None if it has none.

        A seed that lacks a fold is omitted. If all do, their mean stands for one seed.
        """
        terms = self._compute_run_terms(metric, attribute)
        if terms is None:
            return None
        seed_rows = []
        for seed_index in range(self._seed_indices.max() + 1):
            numerators = terms.numerators[self._seed_indices == seed_index]
            if not np.isnan(numerators).all(0).any():
                seed_rows.append(np.nanmean(numerators, axis=0))
        seed_rows = seed_rows or [np.nanmean(terms.numerators, axis=0)]
        return ScoreSamples(np.array(seed_rows), terms.denominators)

    def find_mismatch(self, other: PooledResult, metric: str, attribute: str | None = None) -> str:
        """Return what prevents a paired difference from ``other``, or an empty string."""
        if list(self.frame_indices) != list(other.frame_indices):
            return "other frames"
        if self.protocol != other.protocol:
            return "other protocol"
        # Format 1 stores no area, so it is NaN.
        area_differences = self._get_first_values(MASK_AREA_KEY) - other._get_first_values(
            MASK_AREA_KEY
        )
        if (abs(area_differences) > 0).any():
            return "other masks"
        if (self._select_frames(attribute) != other._select_frames(attribute)).any():
            return "other tags"
        has_events = metric in EVENT_METRICS and self.has_event_scores and other.has_event_scores
        if has_events and self.min_duration != other.min_duration:
            return "other min_duration"
        terms, other_terms = (side._compute_run_terms(metric, attribute) for side in (self, other))
        if terms and other_terms:
            weights, other_weights = terms.denominators, other_terms.denominators
            if weights.shape != other_weights.shape or not np.allclose(weights, other_weights):
                return "other annotations"
        return ""

    def explain_missing_score(self, metric: str, attribute: str | None = None) -> str:
        """Return what the results lack, given that ``metric`` is NaN."""
        if attribute and (metric in UNRESAMPLED_METRICS or metric in EVENT_METRICS):
            return "it is stored only for a whole set"
        if metric in EVENT_METRICS and not next(iter(self.frame_indices))[0]:
            return "event metrics require clips, and these frames are still images"
        if any(metric not in result.scores for result in self.run_results):
            return "results of an earlier format do not store it, so run `test` or `score` again"
        if metric in EVENT_METRICS:
            notes = (note for result in self.run_results for note in result.notes)
            return "; ".join(dict.fromkeys(notes))
        return f"it requires {REQUIRED_FRAMES.get(metric, 'frames with a polyp')}"

    @cached_property
    def _clips(self) -> dict[str, ClipEvents]:
        clips = {clip.clip: clip for result in self.run_results for clip in result.clip_events}
        return dict(sorted(clips.items()))

    @cached_property
    def _unit_patients(self) -> np.ndarray:
        patients = self._get_attribute("patient")
        _, first_indices = np.unique(self._unit_indices, return_index=True)
        return _enumerate_values(patients[index] or index for index in first_indices.tolist())

    def _index_scored_rows(self, result: SubsetResult) -> dict[FrameKey, int]:
        frames = zip(*(result.columns[name] for name in LISTING_COLUMNS), strict=True)
        return {
            (clip, stem): row
            for row, (clip, stem, is_endpoint) in enumerate(frames)
            if not (is_endpoint and self.protocol == "sun-seg")
        }

    def _select_frames(self, attribute: str | None) -> np.ndarray:
        if attribute is not None and attribute in self.attribute_masks:
            return self.attribute_masks[attribute]
        return np.full(len(self.frame_indices), attribute is None)

    def _get_attribute(self, name: str) -> list:
        columns = [result.columns[name] for result in self.run_results]
        return [columns[run_index][row] for run_index, row in self._sources]

    def _get_values(self, key: str) -> np.ndarray:
        """Return the (runs, frames) values of ``key``, with NaN where a run has none."""
        values = np.full(self._rows.shape, np.nan)
        for run_values, rows, result in zip(values, self._rows, self.run_results, strict=True):
            if key in result.columns:
                run_values[rows >= 0] = result.columns[key][rows[rows >= 0]]
        return values

    def _get_first_values(self, key: str) -> np.ndarray:
        """Return the (frames,) values of ``key`` in the first run that scored each frame."""
        return self._get_values(key)[(self._rows >= 0).argmax(0), np.arange(self._rows.shape[1])]

    def _compute_run_scores(self, metric: str, attribute: str | None = None) -> np.ndarray:
        if attribute is None:
            return np.array([result.scores.get(metric, np.nan) for result in self.run_results])
        terms = self._compute_run_terms(metric, attribute)
        if terms is None:
            return np.array([])
        weights = ~np.isnan(terms.numerators) @ terms.denominators
        return np.nansum(terms.numerators, axis=1) / np.where(weights, weights, np.nan)

    def _compute_run_terms(self, metric: str, attribute: str | None) -> ScoreSamples | None:
        """Return (runs, units) numerators, which are NaN for the units of other folds."""
        if metric in UNRESAMPLED_METRICS:
            return None
        if metric not in EVENT_METRICS:
            terms = self._compute_frame_terms(metric, attribute)
        elif self.has_event_scores and attribute is None:
            terms = self._compute_event_terms(metric)
        else:
            return None
        is_defined = terms.denominators.sum() > 0 and not np.isnan(terms.numerators).all(0).any()
        return terms if is_defined else None

    def _compute_frame_terms(self, metric: str, attribute: str | None) -> ScoreSamples:
        values = self._get_values(metric)
        is_counted = ~np.isnan(values).all(0) & self._select_frames(attribute)
        frame_counts = np.bincount(self._unit_indices, is_counted)
        sums = np.array(
            [np.bincount(self._unit_indices, row) for row in np.where(is_counted, values, 0)]
        )
        if metric in FRAME_AVERAGED_METRICS:
            return ScoreSamples(sums, frame_counts)
        return ScoreSamples(sums / np.maximum(frame_counts, 1), np.minimum(frame_counts, 1))

    def _compute_event_terms(self, metric: str) -> ScoreSamples:
        numerators = []
        for result in self.run_results:
            counts = {clip.clip: _get_event_ratio(clip, metric)[0] for clip in result.clip_events}
            numerators.append([counts.get(name, np.nan) for name in self._clips])
        denominators = [_get_event_ratio(clip, metric)[1] for clip in self._clips.values()]
        return ScoreSamples(np.array(numerators, float), np.array(denominators, float))

    def _find_computed_attributes(self) -> Iterable[tuple[str, list[int]]]:
        """Return each attribute with all frames of the clips and stills that have it."""
        get_values = self._get_first_values
        columns = PolypTrajectory(
            position=np.array(self._get_attribute("position")),
            frame_area=get_values("frame_width") * get_values("frame_height"),
            area=get_values(MASK_AREA_KEY),
            box_area=get_values("box_width") * get_values("box_height"),
            centroid_x=get_values("centroid_x"),
            centroid_y=get_values("centroid_y"),
        )
        clip_indices = _enumerate_values(key[0] or key for key in self.frame_indices)
        bounds = np.flatnonzero(np.diff(clip_indices, prepend=-1, append=-1))
        indices: dict[str, list[int]] = {name: [] for name in COMPUTED_ATTRIBUTES}
        for start, stop in pairwise(bounds.tolist()):
            visible_indices = start + np.flatnonzero(columns.area[start:stop])
            if len(visible_indices):
                trajectory = PolypTrajectory._make(column[visible_indices] for column in columns)
                for name in compute_attributes(trajectory):
                    indices[name] += range(start, stop)
        return indices.items()


def compute_frame_dice(columns: Mapping[str, Any]) -> np.ndarray:
    """Return ``dice``. A polyp-free frame scores 1 for an empty prediction, and otherwise 0."""
    return np.where(np.isnan(columns["dice"]), 1 - columns["false_alarm_rate"], columns["dice"])


def get_frame_result(result: SubsetResult, row: int) -> FrameResult:
    """Return ``result.frames[row]``, without creating an object for every other frame."""
    table = FrameTable.from_frames(result.frames)
    attributes = {name: column[row : row + 1] for name, column in table.attributes.items()}
    values = {key: column[row : row + 1] for key, column in table.values.items()}
    return FrameTable(attributes, values)[0]


def _get_event_ratio(clip: ClipEvents, metric: str) -> tuple[float, float]:
    """Return the numerator and the denominator that ``clip`` adds to ``metric``."""
    if metric == "false_events_per_minute":
        return clip.false_event_count, clip.seconds / 60
    if metric == "early_polyp_sensitivity":
        return sum(polyp.is_found_early for polyp in clip.polyps), len(clip.polyps)
    return sum(polyp.confidence > 0 for polyp in clip.polyps), len(clip.polyps)


def _enumerate_values(values: Iterable[Hashable]) -> np.ndarray:
    """Replace each of ``values`` by the index of its value in order of first occurrence."""
    indices: dict[Hashable, int] = {}
    return np.array([indices.setdefault(value, len(indices)) for value in values], int)
