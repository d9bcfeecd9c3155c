"""The optional columns of a manifest, its weak label, and its patient cells."""

from pathlib import Path

import pytest
from helpers import write_labeled_images

from mmseg_polyp.data_index import (
    FrameSelection,
    hash_frames,
    index_dataset,
    manifest,
    write_manifest,
)
from mmseg_polyp.errors import DatasetError


def index_rows(columns, *rows, mask="none"):
    lines = [f"{index}.png,{mask},{row}" for index, row in enumerate(rows)]
    Path("m.csv").write_text("\n".join([f"image,mask,{columns}", *lines]), encoding="utf-8")
    return index_dataset(Path("m.csv"))


@pytest.mark.parametrize(
    ("columns", "rows", "expected_times"),
    [
        ("clip,fps", ["c,", "c,25", "c,"], [0, 0.04, 0.08]),
        ("clip,fps", ['c,"12,5"', "c,25/2"], [0, 0.08]),
        ("clip,fps,time", ["c,25,2", "c,25,1:02.5", "c,25,1:00:00"], [2, 62.5, 3600]),
        ("set,clip", ["TrainDataset,case1", "TrainDataset,case1"], [0, 1 / 30]),
        ("set,clip", ["ward,case1", "ward,case1"], [None, None]),
        ("clip,fps", ["c,\uff12\uff15", "c,"], [0, 0.04]),
        ("time", ["2024-01-02"], [None]),
    ],
)
def test_frame_times(columns, rows, expected_times):
    assert [frame.time for frame in index_rows(columns, *rows).frames] == expected_times


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (["c,0,"], "line 2: fps must be"),
        (["c,inf,"], "line 2: fps must be"),
        (["c,,-1"], "line 2: time must be"),
        (["c,25,", "c,30,"], "two values of fps"),
        (["c,,1", "c,,"], "a time for 1 of its 2 frames"),
        (["c,,1", "c,,1"], "time must increase"),
    ],
)
def test_invalid_timing_is_rejected(rows, message):
    with pytest.raises(DatasetError, match=message):
        index_rows("clip,fps,time", *rows)


def test_optional_columns_survive_round_trip():
    frames, warnings = index_rows(
        "clip,fps,time,polyp,tags,labelled_by",
        "a,25,,p1,NBI; flat,model",
        "a,,,p2,nbi,",
        "b,,0.5,,,",
        "b,,0.7,,,",
    )
    assert not warnings
    assert [frame.tags for frame in frames[:2]] == [("NBI", "flat"), ("NBI",)]
    assert [frame.polyp for frame in frames] == ["p1", "p2", "", ""]
    assert [frame.is_model_labelled for frame in frames] == [True, False, False, False]
    write_manifest(Path("copy.csv"), frames)
    assert index_dataset(Path("copy.csv")).frames == frames


def test_optional_columns_do_not_change_hashes():
    write_labeled_images(".", "masks", [0])
    expected_hashes = hash_frames(index_rows("clip", "c").frames)
    frames = index_rows("clip,fps,polyp,tags,labelled_by", "c,25,p,NBI,model").frames
    assert hash_frames(frames) == expected_hashes


def test_weak_positive_is_unlabelled_and_selected_only_for_training_with_use_unmasked():
    [frame] = index_rows("set", "s", mask="Polyp").frames
    assert (frame.is_weak_positive, frame.mask, frame.mask_path) == (True, "", None)
    write_manifest(Path("copy.csv"), [frame])
    assert FrameSelection("copy.csv", use_unmasked=True).select_frames().frames == [frame]
    for options in ({}, dict(use_unmasked=True, test_mode=True)):
        with pytest.raises(DatasetError, match="no labelled frames"):
            FrameSelection("copy.csv", **options).select_frames()


@pytest.mark.parametrize("column", ["patient_id", "Patient ID", "PatientID", "subject"])
def test_synonym_of_patient_column_states_patient(column):
    [frame] = index_rows(column, "7").frames
    assert (frame.patient, frame.is_patient_stated) == ("7", True)


@pytest.mark.parametrize(
    ("cells", "expected_patients"),
    [
        (["NA", "7"], ["", "7"]),
        (["'NA", "7"], ["NA", "7"]),
        (["NA", ""], ["NA", ""]),
        (["NA", "None"], ["NA", "None"]),
        (["007", "7.0"], ["007", "007"]),
    ],
)
def test_patient_cells_survive_round_trip(cells, expected_patients):
    frames = index_rows("patient", *cells).frames
    assert [frame.patient for frame in frames] == expected_patients
    write_manifest(Path("copy.csv"), frames)
    assert index_dataset(Path("copy.csv")).frames == frames


def test_augmented_copies_are_written_with_one_patient():
    names = [f"{source}_jpg.rf.{digit * 32}.jpg" for source, digit in ("a1", "a2", "b3")]
    Path("m.csv").write_text("\n".join(["image,mask", *(f"{name},none" for name in names)]))
    write_manifest(Path("copy.csv"), index_dataset(Path("m.csv")).frames)
    assert [frame.patient for frame in index_dataset(Path("copy.csv")).frames] == ["a", "a", "b"]


def test_spellings_of_a_polyp_id_are_merged():
    assert [frame.polyp for frame in index_rows("polyp", "1", "1.0", "2").frames] == ["1", "1", "2"]


def test_total_row_is_rejected():
    with pytest.raises(DatasetError, match="line 3: image must name a file, got 'Total'"):
        index_rows("set", "s\nTotal,,1")


def test_manifest_above_line_limit_is_rejected(monkeypatch):
    monkeypatch.setattr(manifest, "MAX_LINE_COUNT", 2)
    with pytest.raises(DatasetError, match="the limit is 2"):
        index_rows("set", "s", "s", "s")


@pytest.mark.parametrize(
    ("column", "cell"), [("Labelled By", "model"), ("labeled_by", "Model-labeled")]
)
def test_labelled_by_accepts_other_spellings(column, cell):
    assert index_rows(column, cell).frames[0].is_model_labelled
