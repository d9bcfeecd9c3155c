from pathlib import Path

import pytest
from helpers import write_labeled_images

from mmseg_polyp.data_index import index_dataset, write_manifest
from mmseg_polyp.data_index.selection import FrameSelection
from mmseg_polyp.errors import DatasetError


def write_two_clip_manifest(patient, train_clip, test_clip):
    Path("manifest.csv").write_text(
        "image,mask,split,clip,patient\n"
        f"a.png,none,train,{train_clip},{patient}\n"
        f"b.png,none,test,{test_clip},{patient}\n"
    )


@pytest.mark.parametrize(
    ("patient", "train_clip", "test_clip"),
    [
        ("patient2", "1", "2"),
        ("patient2", "2", "1"),
        ("2", "1", "2"),
        ("ClinicDB/anna", "1", "2"),
        ("film", "film", "film"),
        ("case7", "case7_1", "case7_2"),
    ],
)
def test_stated_patient_in_two_splits_is_rejected(patient, train_clip, test_clip):
    write_two_clip_manifest(patient, train_clip, test_clip)
    with pytest.raises(DatasetError, match=f"{patient} is in both train and test"):
        FrameSelection("manifest.csv").select_frames()


def test_patient_directory_in_two_splits_is_rejected():
    for split, clip in (("train", "1"), ("test", "2")):
        write_labeled_images(
            f"d/{split}/patient2/Frame/{clip}", f"d/{split}/patient2/GT/{clip}", range(3)
        )
    with pytest.raises(DatasetError, match="patient2 is in both train and test"):
        FrameSelection("d").select_frames()


def test_patient_inferred_from_clip_names_is_allowed_in_two_splits():
    write_two_clip_manifest("", "case7_1", "case7_2")
    write_manifest(Path("listed.csv"), index_dataset(Path("manifest.csv")).frames)
    for name in ("manifest.csv", "listed.csv"):
        assert [frame.clip for frame in FrameSelection(name).select_frames().frames] == ["case7_1"]


@pytest.mark.parametrize(
    "rows",
    [
        ("TrainDataset,case7_1,case7", "TestEasyDataset/Seen,case7_2,case7"),
        ("S/TrainDataset,case7_1,S/case7", "S/TestHardDataset/Seen,case7_2,S/case7"),
        ("TrainDataset,,ClinicDB/video3", "CVC-ClinicDB,,ClinicDB/video3"),
    ],
)
def test_format_2_manifest_of_published_split_is_accepted(rows):
    Path("manifest.csv").write_text(
        f"image,mask,split,set,clip,patient\na.png,none,train,{rows[0]}\nb.png,none,test,{rows[1]}"
    )
    assert len(FrameSelection("manifest.csv").select_frames().frames) == 1


def test_patient_directories_with_different_spellings_are_one_patient():
    for directory in ("train/patient_07", "test/Patient7"):
        write_labeled_images(f"d/{directory}/images", f"d/{directory}/masks", [1])
    with pytest.raises(DatasetError, match="is in both train and test"):
        FrameSelection("d").select_frames()
