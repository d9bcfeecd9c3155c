from pathlib import Path

import pytest
from helpers import (
    generate_sample,
    run_command,
    run_failing_command,
    save_image,
    write_labeled_images,
)

from mmseg_polyp.data_index import index_dataset


def write_subset(directory, numbers):
    write_labeled_images(f"{directory}/images", f"{directory}/masks", numbers)


def test_unknown_layout_error_lists_directories_and_hints(capsys):
    write_labeled_images("d/pics", "d/outlines", range(3))
    error = run_failing_command(capsys, "data", "list", "d")
    assert "outlines/, pics/" in error
    assert "--images NAME --masks NAME" in error


def test_hints_describe_unknown_layout():
    write_labeled_images("d/pics", "d/outlines", range(3))
    save_image("d/healthy/1.png", generate_sample(7)[0])
    options = ("--images", "pics", "--masks", "outlines", "--polyp-free", "d/healthy")
    assert run_command("data", "list", "d", *options, "--out", "d/manifest.csv") == 0
    masks = [Path(frame.mask).name for frame in index_dataset(Path("d")).frames]
    assert masks == ["0.png", "1.png", "2.png", "none"]


def test_list_does_not_overwrite_manifest(capsys):
    write_subset("d", range(2))
    arguments = ("data", "list", "d", "--out", "d/manifest.csv")
    assert run_command(*arguments) == 0
    assert "already exists" in run_failing_command(capsys, *arguments)


def test_subsets_are_found_at_any_depth(summarize_subsets):
    write_subset("d/TrainDataset", range(3))
    write_subset("d/TrainDataset/hospital2", range(3, 5))
    write_subset("d/TestDataset/A", range(5, 7))
    write_labeled_images("d/TestDataset/B/pics", "d/TestDataset/B/masks", range(2))
    write_subset("d/spare", range(7, 9))
    save_image("d/TrainDataset/negatives/1.png", generate_sample(9)[0])
    assert summarize_subsets("d") == {
        ("test", "A"): (2, []),
        ("train", "TrainDataset"): (3, []),
        ("train", "TrainDataset/hospital2"): (2, []),
        ("train", "TrainDataset/negatives"): (1, []),
        ("", "spare"): (2, []),
    }


def test_split_is_parsed_from_directory_name_words(summarize_subsets):
    for number, name in enumerate(["train_2023", "externalTest", "train_val"]):
        write_subset(f"d/{name}", [number])
    write_labeled_images("d/e/val_images", "d/e/val_masks", [6])
    write_labeled_images("d/e/test_images", "d/e/test_masks", [7])
    assert summarize_subsets("d") == {
        ("train", "train_2023"): (1, []),
        ("test", "externalTest"): (1, []),
        ("", "train_val"): (1, []),
        ("val", "e/val"): (1, []),
        ("test", "e/test"): (1, []),
    }


def test_outer_dataset_directory_determines_split(summarize_subsets):
    write_subset("d/TestDataset/validation", [3])
    write_labeled_images("d/TrainDataset/Frame/Test2", "d/TrainDataset/GT/Test2", [5])
    assert summarize_subsets("d") == {
        ("test", "validation"): (1, []),
        ("train", "TrainDataset"): (1, ["Test2"]),
    }


@pytest.fixture
def patient_root():
    names = ["train/P01/video1", "train/P01/video2", "train/P02", "test/P03/video1"]
    for number, name in enumerate(names):
        write_subset(f"d/{name}", [number])
    return Path("d")


def test_patient_directories_state_patients(patient_root):
    patients = [frame.patient for frame in index_dataset(patient_root).frames]
    assert patients == ["p03", "p01", "p01", "p02"]


def test_train_rejects_patient_directory_in_two_splits(patient_root, capsys):
    write_subset(patient_root / "test/p02", [9])
    error = run_failing_command(capsys, "train", "demo_pld", "--data-root", patient_root)
    assert "p02 is in both train and test" in error


def test_unused_split_list_gives_warning():
    write_subset("d", range(2))
    Path("d/train.txt").write_text("0")
    assert "train.txt" in index_dataset(Path("d")).warnings[0]
