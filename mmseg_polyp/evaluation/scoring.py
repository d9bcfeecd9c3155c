"""Scoring of saved predictions against ground-truth masks, on all cores and without torch."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mmseg_polyp.data_index.indexing import index_masks
from mmseg_polyp.data_index.layouts.hints import LayoutHints
from mmseg_polyp.data_index.records import DataIndex, FrameRecord, group_by_clip, group_by_subset
from mmseg_polyp.data_index.validation import find_missing_file
from mmseg_polyp.errors import DatasetError, PolypError
from mmseg_polyp.fileio.masks import read_mask, read_probability_map
from mmseg_polyp.fileio.outputs import lock_directory, require_new_path
from mmseg_polyp.utils.concurrency import map_in_threads, track_progress

from .events import DEFAULT_MIN_DURATION, Timeline, validate_event_options
from .functional import compute_frame_metrics
from .prediction_index import PredictionIndex
from .protocols import FrameResult, SubsetResult, aggregate_results
from .provenance import ResultsProvenance
from .results import RESULTS_FILE_NAME, Results, write_results

DIRECTORY_TYPE_BY_PROTOCOL = {"image": "stills", "sun-seg": "clips", "events": "clips"}


class ScoringTask(NamedTuple):
    """A frame, its prediction, and the :class:`FrameResult` fields that depend on its clip."""

    frame: FrameRecord
    prediction_path: Path
    position: int
    is_endpoint: bool


def score_directories(
    prediction_directory: Path,
    ground_truth_path: Path,
    protocol: str | None = None,
    min_duration: float = DEFAULT_MIN_DURATION,
    fps: float | None = None,
) -> tuple[dict[str, SubsetResult], list[str]]:
    """Score a directory of predictions against a dataset.

    Args:
        prediction_directory: Probability maps or masks; see :class:`PredictionIndex`.
        ground_truth_path: A dataset directory, a manifest, or a directory of masks.
        protocol: One of ``PROTOCOLS``. Defaults to ``sun-seg`` for a subset of clips and to
            ``image`` for a subset of still images. ``events`` scores only the subsets of clips,
            and raises unless they support event metrics.
        min_duration: The seconds for which hits or false components must last in event metrics.
        fps: The frame rate of the clips that have no frame times.

    Returns:
        The result of each subset that has predictions, and warnings about what was not scored.

    Example:
        >>> results, warnings = score_directories(Path("runs/pld/test"), Path("data/polyp"))
        >>> results["Kvasir"].scores["mean_dice"]
    """
    validate_event_options(min_duration, fps)
    if not prediction_directory.is_dir():
        raise PolypError(f"{prediction_directory} is not a directory of predictions")
    frames, warnings = _index_ground_truth(ground_truth_path, protocol)
    if protocol == "events" and not any(frame.clip for frame in frames):
        raise DatasetError(f"the events protocol requires clips, and {ground_truth_path} has none")
    subsets = group_by_subset(frames)
    subset_names = {name for _, name in subsets}
    index = PredictionIndex(
        prediction_directory, ground_truth_path, is_single_subset=len(subset_names) == 1
    )
    results: dict[str, SubsetResult] = {}
    skipped_subsets = []
    # If a subset has frames in several splits, the test split takes precedence.
    for split, name in sorted(subsets, key=lambda key: key[0] != "test"):
        subset_frames = subsets[split, name]
        if name in results:
            skipped_subsets.append(f"{name} ({split})")
        elif protocol == "events" and not subset_frames[0].clip:
            skipped_subsets.append(f"{name} (still images)")
        elif any(map(index.find_prediction, subset_frames)):
            subset_protocol = protocol or subset_frames[0].protocol
            results[name] = _score_subset(subset_frames, index, subset_protocol, min_duration, fps)
        else:
            skipped_subsets.append(name)
    if not results:
        raise PolypError(
            f"{prediction_directory} contains no prediction for {ground_truth_path}: "
            f"{index.get_expected_path(frames[0])} is missing"
        )
    if skipped_subsets:
        warnings = [*warnings, f"Not scored: {', '.join(skipped_subsets)}"]
    return dict(sorted(results.items())), warnings


def write_scoring_results(
    output_directory: Path,
    results: Results,
    prediction_directory: Path,
    ground_truth_path: Path,
    protocol: str | None = None,
) -> None:
    """Write ``results`` to a new ``results.json`` in ``output_directory``.

    The other parameters are the arguments of :func:`score_directories`, stored as the provenance.
    """
    provenance = ResultsProvenance(
        options={"protocol": protocol},
        paths={
            "maps": str(prediction_directory.absolute()),
            "data": [str(ground_truth_path.absolute())],
        },
    )
    results_path = output_directory / RESULTS_FILE_NAME
    with lock_directory(output_directory):
        require_new_path(results_path)
        write_results(results_path, results, provenance)


def _index_ground_truth(path: Path, protocol: str | None) -> DataIndex:
    try:
        return index_masks(path)
    except PolypError:
        # If directory names do not distinguish clips from still images, the protocol does.
        directory_type = DIRECTORY_TYPE_BY_PROTOCOL.get(protocol or "", "")
        return index_masks(path, LayoutHints(directory_type=directory_type))


def _score_subset(
    frames: Sequence[FrameRecord],
    index: PredictionIndex,
    protocol: str,
    min_duration: float,
    fps: float | None,
) -> SubsetResult:
    for frame in frames:
        if frame.error:
            raise DatasetError(find_missing_file(frame))
    tasks = _create_scoring_tasks(frames, index, protocol)
    if protocol == "events":
        # Raises before any file is scored if the frames do not support event metrics.
        positions = [task.position for task in tasks]
        Timeline.from_records([task.frame for task in tasks], positions, min_duration, fps)
    prediction_paths = [task.prediction_path for task in tasks]
    has_pred_masks = are_label_maps = False
    if index.probability_root:
        # These masks were binarized at the model's threshold, which need not be 0.5.
        has_pred_masks = all(index.get_pred_mask_path(path).exists() for path in prediction_paths)
    else:
        # mmseg saves masks as 0 and 1. Maps with no larger value are taken as probabilities only
        # if `test` or `predict` wrote them.
        are_label_maps = all(read_probability_map(path).max() <= 1 for path in prediction_paths)

    def score_task(task: ScoringTask) -> tuple[FrameResult, np.ndarray]:
        pred_mask_path = index.get_pred_mask_path(task.prediction_path) if has_pred_masks else None
        return _score_frame(task, pred_mask_path, is_label_map=are_label_maps)

    frame_results = track_progress(map_in_threads(score_task, tasks), "scoring", len(tasks))
    return aggregate_results(list(frame_results), protocol, frames[0].split, min_duration, fps)


def _create_scoring_tasks(
    frames: Sequence[FrameRecord], index: PredictionIndex, protocol: str
) -> list[ScoringTask]:
    """Pair each labeled frame with its prediction, and raise if a required one is missing."""
    # The sun-seg protocol treats a subset of still images as one clip.
    clips = group_by_clip(frames) if frames[0].clip or protocol == "image" else [list(frames)]
    tasks = []
    frames_without_prediction = []
    for clip in clips:
        for position, frame in enumerate(clip):
            if not frame.mask:
                continue
            is_endpoint = protocol == "sun-seg" and position in (0, len(clip) - 1)
            prediction_path = index.find_prediction(frame)
            if prediction_path:
                tasks.append(ScoringTask(frame, prediction_path, position, is_endpoint))
            # SUN-SEG's reference code writes no prediction for endpoints, which are not scored.
            elif not is_endpoint:
                frames_without_prediction.append(frame)
    if frames_without_prediction:
        message = f"{index.get_expected_path(frames_without_prediction[0])} is missing"
        if len(frames_without_prediction) > 1:
            message += f", and so are {len(frames_without_prediction) - 1} more"
        raise PolypError(message)
    return tasks


def _score_frame(
    task: ScoringTask, pred_mask_path: Path | None, is_label_map: bool
) -> tuple[FrameResult, np.ndarray]:
    frame = task.frame
    prediction = read_probability_map(task.prediction_path)
    if is_label_map:
        prediction = prediction * np.uint8(255)
    mask_path = frame.mask_path
    mask = read_mask(mask_path) if mask_path else np.zeros_like(prediction)
    pred_mask = read_probability_map(pred_mask_path) > 127 if pred_mask_path else None
    if pred_mask is not None and pred_mask.shape != mask.shape:
        pred_mask = None
    values, curves = compute_frame_metrics(prediction, mask, pred_mask)
    result = FrameResult(
        clip=frame.clip,
        stem=frame.name,
        values=values,
        image_path=frame.image_path or None,
        mask_path=frame.mask if mask_path else None,
        prediction_path=str(task.prediction_path.absolute()),
        position=task.position,
        is_endpoint=task.is_endpoint,
        patient=frame.patient,
        time=frame.time,
        polyp_id=frame.polyp,
        tags=frame.tags,
    )
    return result, curves
