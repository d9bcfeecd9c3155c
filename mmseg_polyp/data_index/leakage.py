"""Reject a run whose training, validation and test datasets share a stated patient."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from mmseg_polyp.errors import DatasetError

from .patient_ids import normalize_patient_id
from .records import FrameRecord
from .selection import FrameSelection
from .splits import get_stated_patients


class _SelectedFrames(NamedTuple):
    selection: FrameSelection
    frames: list[FrameRecord]


def require_disjoint_patients(
    selections: Mapping[str, Sequence[FrameSelection]], stage: str
) -> None:
    """Raise ``DatasetError`` if a stated patient is in the datasets of two stages.

    Args:
        selections: The datasets of ``"train"``, ``"val"`` and ``"test"``. One that cannot be read
            is skipped, since a run needs only some of them, and validates those itself.
        stage: ``"train"`` or ``"test"``: the run that is about to start.
    """
    train, val, test = (
        _select_frames(selections.get(name, ())) for name in ("train", "val", "test")
    )
    train_paths = _get_image_paths(train)
    # One data_root sets every loader. If it states no splits, a run reads it for its own stage.
    test = [
        dataset
        for dataset in test
        if not _is_unsplit(dataset) or train_paths.isdisjoint(_get_image_paths([dataset]))
    ]
    if stage == "train":
        _require_disjoint_stages("train", train, "val", val)
    _require_disjoint_stages("train", train, "test", test)
    # A config may deliberately validate on its test data.
    test_paths = _get_image_paths(test)
    val = [dataset for dataset in val if test_paths.isdisjoint(_get_image_paths([dataset]))]
    _require_disjoint_stages("val", val, "test", test)


def _select_frames(selections: Sequence[FrameSelection]) -> list[_SelectedFrames]:
    datasets = []
    for selection in selections:
        with suppress(DatasetError, OSError):
            datasets.append(_SelectedFrames(selection, selection.select_frames().frames))
    return datasets


def _get_image_paths(datasets: Sequence[_SelectedFrames]) -> set[str]:
    return {frame.image_path for dataset in datasets for frame in dataset.frames}


def _is_unsplit(dataset: _SelectedFrames) -> bool:
    return not dataset.selection.is_partial and not any(frame.split for frame in dataset.frames)


def _require_disjoint_stages(
    first_stage: str,
    first_datasets: Sequence[_SelectedFrames],
    second_stage: str,
    second_datasets: Sequence[_SelectedFrames],
) -> None:
    first_frames, second_frames = (
        [frame for dataset in datasets for frame in dataset.frames if frame.patient]
        for datasets in (first_datasets, second_datasets)
    )
    stated_patients = get_stated_patients([*first_frames, *second_frames])
    frames_by_patient = {normalize_patient_id(frame.patient): frame for frame in first_frames}
    for frame in second_frames:
        patient = normalize_patient_id(frame.patient)
        if patient in stated_patients and patient in frames_by_patient:
            raise DatasetError(
                f"patient {frame.patient} is in both {first_stage} "
                f"({frames_by_patient[patient].image_path}) and {second_stage} "
                f"({frame.image_path}). Move all frames of that patient to one split or, if they "
                "are two patients, give them different ids"
            )
