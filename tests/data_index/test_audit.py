import io
import shutil
from contextlib import redirect_stdout
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import generate_frames, run_command, save_image, write_labeled_images
from PIL import ExifTags, Image

from mmseg_polyp.data_index import audit_dataset, index_dataset
from mmseg_polyp.data_index.layouts import publishers
from mmseg_polyp.fileio.images import read_image


def find_errors(root):
    return [issue for issue in audit_dataset(index_dataset(Path(root))) if issue.is_error]


def find_warning_categories(root):
    issues = audit_dataset(index_dataset(Path(root)))
    return [issue.category for issue in issues if not issue.is_error]


@pytest.fixture(scope="module")
def corrupted_check(clip_data_root, tmp_path_factory):
    """The result of ``data check`` on a dataset with one issue of each category."""
    directory = tmp_path_factory.mktemp("corrupted")
    root = Path(shutil.copytree(clip_data_root, directory / "data"))
    mask_paths = sorted((root / "TrainDataset/GT/case2_1").iterdir())
    mask_paths[0].unlink()
    save_image(mask_paths[1], np.zeros((96, 96), np.uint8))
    mask_paths[2].write_bytes(mask_paths[2].read_bytes()[:100])
    save_image(mask_paths[3], np.zeros((100, 120), np.uint8))
    save_image(mask_paths[4], np.tile(np.arange(120, dtype=np.uint8) * 2, (100, 1)))
    for name in ("Frame", "GT"):
        shutil.copytree(root / f"TrainDataset/{name}/case1_1", root / f"ValDataset/{name}/case1_2")
        shutil.copytree(root / f"TrainDataset/{name}/case3_1", root / f"TrainDataset/{name}/case99")
    with redirect_stdout(io.StringIO()) as stdout:
        exit_status = run_command("data", "check", root, "--out", directory / "out")
    return SimpleNamespace(
        exit_status=exit_status,
        stdout=stdout.getvalue(),
        output_directory=directory / "out",
        mask_paths=mask_paths,
    )


def test_check_accepts_valid_dataset(clip_data_root):
    assert run_command("data", "check", clip_data_root) == 0


def test_check_exits_with_1_on_errors(corrupted_check):
    assert corrupted_check.exit_status == 1


def test_check_prints_published_frame_counts(corrupted_check):
    assert "19544 (SUN-SEG)" in corrupted_check.stdout


def test_check_writes_contact_sheet(corrupted_check):
    assert (corrupted_check.output_directory / "contact_sheet.jpg").exists()


@pytest.mark.parametrize(
    ("row_prefix", "name_template"),
    [
        ("fault,missing file", "{0.stem}"),
        ("fault,mask that does not fit", "{1.name}"),
        ("fault,unreadable file", "{2.name}"),
        ("note,empty mask", "{3.name}"),
        ("note,mask with more than two values", "{4.name}"),
        ("note,duplicate", "case99"),
        ("fault,near-copy on both", "case1_2"),
        ("fault,patient on both sides of a split", "ValDataset/case1_2"),
    ],
)
def test_check_reports_affected_file(corrupted_check, row_prefix, name_template):
    rows = (corrupted_check.output_directory / "findings.csv").read_text().splitlines()
    matching_rows = [row for row in rows if row.startswith(row_prefix)]
    expected_name = name_template.format(*corrupted_check.mask_paths)
    assert matching_rows
    assert all(expected_name in row for row in matching_rows)


@pytest.mark.parametrize(
    "transform",
    [lambda image: np.roll(image, 8, axis=1), lambda image: image // 4 * 3],
    ids=["shifted", "darkened"],
)
def test_near_duplicate_across_splits_is_error(transform):
    write_labeled_images("d/images/train", "d/masks/train", range(20))
    write_labeled_images("d/images/test", "d/masks/test", range(20, 30))
    assert find_errors("d") == []
    save_image("d/images/test/25.png", transform(read_image(Path("d/images/train/3.png"))))
    [error] = find_errors("d")
    assert "test/25.png (test) is a near-duplicate of" in error.message
    assert "train/3.png" in error.message


def test_split_name_as_substring_states_no_split():
    for name in ("constrained_light", "test"):
        write_labeled_images(f"d/{name}/images", f"d/{name}/masks", range(2))
    assert find_errors("d") == []


@pytest.fixture
def clinicdb_overlap_root():
    """A dataset in PraNet's layout, with CVC-ClinicDB's first video in both splits."""
    write_labeled_images("d/TrainDataset/images", "d/TrainDataset/masks", [1, 30])
    kvasir_name = f"cju{'0' * 22}.png"
    for name in ("images", "masks"):
        Path(f"d/TrainDataset/{name}/30.png").rename(f"d/TrainDataset/{name}/{kvasir_name}")
    test_directory = "d/TestDataset/CVC-ClinicDB"
    write_labeled_images(f"{test_directory}/images", f"{test_directory}/masks", [25, 26])
    return "d"


def test_patient_overlap_in_custom_split_is_error(clinicdb_overlap_root):
    [error] = find_errors(clinicdb_overlap_root)
    assert error.category == "patient on both sides of a split"


def test_patient_overlap_in_published_split_is_warning(clinicdb_overlap_root, monkeypatch):
    counts = {"TrainDataset": {2: ""}, "CVC-ClinicDB": {2: ""}}
    monkeypatch.setattr(publishers, "PUBLISHED_COUNT_TABLES", [counts])
    assert find_errors(clinicdb_overlap_root) == []
    assert find_warning_categories(clinicdb_overlap_root) == [
        "patient on both sides of a split, as published"
    ]


@pytest.mark.parametrize(
    ("image_size", "orientation", "mask_shape", "expected_error_count"),
    [
        ((64, 48), 3, (48, 64), 1),
        ((48, 48), 6, (48, 48), 1),
        ((64, 48), 6, (48, 64), 1),
        ((64, 48), 6, (64, 48), 0),
    ],
)
def test_image_rotation_tag_is_error_unless_mask_shape_confirms_it(
    image_size, orientation, mask_shape, expected_error_count
):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    save_image("d/images/a.jpg", generate_frames(1, image_size)[0], exif=exif)
    save_image("d/masks/a.png", np.zeros(mask_shape, np.uint8))
    errors = find_errors("d")
    assert len(errors) == expected_error_count
    assert all("rotation tag" in error.message for error in errors)


@pytest.fixture
def empty_clip_root():
    for clip in ("seq1", "seq2"):
        write_labeled_images(f"d/Frame/{clip}", f"d/GT/{clip}", range(4))
    for path in Path("d/GT/seq1").iterdir():
        save_image(path, np.zeros((48, 64), np.uint8))
    return "d"


def test_audit_reports_clip_with_only_empty_masks(empty_clip_root):
    assert find_warning_categories(empty_clip_root).count("clip with only empty masks") == 1


def test_score_reports_clip_with_only_empty_masks(empty_clip_root, capsys):
    assert run_command("score", f"{empty_clip_root}/GT", empty_clip_root) == 0
    assert "in the published Dice and IoU: seq1\n" in capsys.readouterr().out
