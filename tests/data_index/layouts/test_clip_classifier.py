import pytest
from helpers import run_command, run_failing_command, write_labeled_images

from mmseg_polyp.data_index import find_source


def test_numbered_clips_are_not_data_science_bowl_samples(summarize_subsets):
    for clip in ("0001", "0002"):
        write_labeled_images(
            f"d/{clip}/images",
            f"d/{clip}/masks",
            range(1, 13),
            names=("{:04}.png", "{:04}.png"),
            playing=True,
        )
    assert summarize_subsets("d") == {("", "d"): (24, ["0001", "0002"])}


def test_training_clips_imply_test_clips(summarize_subsets):
    for start, name in enumerate(["TrainDataset/anna", "TrainDataset/ben", "TestDataset/cleo"]):
        numbers = range(start, start + 5)
        write_labeled_images(f"d/{name}/images", f"d/{name}/masks", numbers, playing=True)
    assert summarize_subsets("d") == {
        ("train", "TrainDataset"): (10, ["anna", "ben"]),
        ("test", "TestDataset"): (5, ["cleo"]),
    }
    assert summarize_subsets("d/TestDataset") == {("", "TestDataset"): (5, ["cleo"])}


def test_split_directories_contain_stills(summarize_subsets):
    for split in ("train", "validation", "Test"):
        write_labeled_images(f"d/images/{split}", f"d/masks/{split}", range(4), playing=True)
    assert summarize_subsets("d") == {
        ("train", "train"): (4, []),
        ("val", "validation"): (4, []),
        ("test", "Test"): (4, []),
    }


@pytest.mark.parametrize(
    ("image_directory", "directory_type", "expected_clips"),
    [
        ("d/images/ward", "stills", []),
        ("d/2024/images", "stills", []),
        ("d/anna/images", "clips", ["anna"]),
    ],
)
def test_images_that_contradict_layout_require_hint(
    image_directory, directory_type, expected_clips, summarize_subsets, capsys
):
    mask_directory = image_directory.replace("images", "masks")
    is_clip = directory_type == "clips"
    write_labeled_images(image_directory, mask_directory, range(9), playing=is_clip)
    assert "--folders clips (or stills)" in run_failing_command(capsys, "data", "check", "d")
    assert run_command("data", "list", "d", "--folders", directory_type, "--out", "m.csv") == 0
    assert list(summarize_subsets("m.csv").values()) == [(9, expected_clips)]


@pytest.mark.parametrize(
    ("directory", "is_continuous", "expected_is_stills"),
    [
        ("seq1/images", False, False),
        ("Frame/anna", False, False),
        ("Kvasir/images", True, True),
        ("case1", False, True),
        ("case1", True, False),
    ],
)
def test_prediction_input_is_classified_by_name_then_content(
    directory, is_continuous, expected_is_stills
):
    write_labeled_images(directory, "masks", range(9), playing=is_continuous)
    [clip] = find_source(directory).clips
    assert clip.is_stills == expected_is_stills
