import shutil
from pathlib import Path

import pytest
from numpy.testing import assert_array_equal

from mmseg_polyp.errors import DatasetError
from mmseg_polyp.fileio.masks import read_mask


@pytest.fixture
def yolo_directory(exports_directory):
    return Path(shutil.copytree(exports_directory / "yolo", "in"))


@pytest.mark.parametrize("name", ["", "data.yaml"])
def test_import_inverts_ultralytics_converter(name, yolo_directory, expected_masks, import_frames):
    first, *others = import_frames(yolo_directory / name)
    assert_array_equal(read_mask(first.mask_path), expected_masks["oval"])
    assert [(frame.mask, frame.split) for frame in others] == [("none", "train"), ("", "train")]


def test_empty_file_of_annotation_tool_is_unlabelled(yolo_directory, import_frames):
    (yolo_directory / "notes.json").write_text("{}")
    assert import_frames(yolo_directory)[1].mask == ""


def test_config_states_splits(yolo_directory, import_frames):
    for name in ("images", "labels"):
        (yolo_directory / name / "train").rename(yolo_directory / name / "fold0")
    (yolo_directory / "data.yaml").write_text("val: ../images/fold0\nnames: [polyp]")
    assert {frame.split for frame in import_frames(yolo_directory)} == {"val"}


def test_class_index_is_the_label_without_names(yolo_directory, expected_masks, import_frames):
    (yolo_directory / "data.yaml").unlink()
    with (yolo_directory / "labels/train/a.txt").open("a") as file:
        file.write("1 0.6 0.6 0.9 0.6 0.9 0.9\n")
    frames = import_frames(yolo_directory, labels=["0"])
    assert_array_equal(read_mask(frames[0].mask_path), expected_masks["oval"])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("0 0.5 0.5 0.2 0.2", "only a box"),
        ("0 0.1 0.1 0.5 0.1 0.5 0.5 0.93", "confidence"),
        ("0 10 10 30 10 30 30", "fractions"),
        ("3 0.1 0.1 0.5 0.1 0.5 0.5", "class 3 has no name"),
        ("0 0,1 0,1 0,5 0,1 0,5 0,5", "pairs of numbers"),
    ],
)
def test_invalid_line_is_named(line, message, yolo_directory, import_frames):
    (yolo_directory / "labels/train/b.txt").write_text(f"\n{line}\n")
    with pytest.raises(DatasetError, match=rf"b\.txt, line 2: .*{message}"):
        import_frames(yolo_directory)


def test_pose_dataset_is_rejected(yolo_directory, import_frames):
    (yolo_directory / "data.yaml").write_text("names: [polyp]\nkpt_shape: [2, 2]")
    with pytest.raises(DatasetError, match="keypoints"):
        import_frames(yolo_directory)


@pytest.mark.parametrize("label", ["non-polyp", "Not a polyp", "normal mucosa"])
def test_sole_negated_label_is_not_selected_as_polyp(label, yolo_directory, import_frames):
    (yolo_directory / "data.yaml").write_text(f"names: [{label}]")
    with pytest.raises(DatasetError, match="those that count as polyp"):
        import_frames(yolo_directory)
