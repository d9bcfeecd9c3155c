import json
import shutil
from pathlib import Path

import pytest
from helpers import generate_sample, save_image

from mmseg_polyp.errors import DatasetError
from mmseg_polyp.fileio.masks import read_mask

RECTANGLE = [8, 8, 24, 8, 24, 20, 8, 20]


@pytest.fixture
def coco_path(exports_directory):
    shutil.copytree(exports_directory / "coco", "coco")
    return Path("coco/annotations/instances_train.json")


def update_entry(key, index, **values):
    return lambda content: content[key][index].update(values)


@pytest.mark.parametrize(
    ("corrupt_content", "message"),
    [
        (update_entry("annotations", 0, segmentation=[]), "only a box"),
        (update_entry("annotations", 0, image_id=99), "does not list"),
        (update_entry("annotations", 0, segmentation=[[0, 0, 1e12, 0, 5, 5]]), "far outside"),
        (
            update_entry("annotations", 1, segmentation=dict(size=[48, 64], counts=[5, 10**9])),
            "sum to 3072",
        ),
        (lambda content: content["annotations"][0].pop("category_id"), "'category_id' is missing"),
        (update_entry("images", 1, width=32), "do not fit"),
        (update_entry("images", 0, file_name="missing.png"), "--images"),
        (update_entry("images", 0, width=10**6, height=10**6), "the limit is"),
    ],
)
def test_invalid_file_is_rejected(corrupt_content, message, coco_path, get_import_error):
    content = json.loads(coco_path.read_text())
    second_image_id = content["images"][1]["id"]
    content["annotations"].append(content["annotations"][0] | dict(image_id=second_image_id))
    corrupt_content(content)
    coco_path.write_text(json.dumps(content))
    assert message in get_import_error(coco_path, "--labels", "polyp")


def test_file_name_cannot_escape_output_directory(coco_path, import_and_check, tmp_path):
    text = coco_path.read_text().replace('"a.png"', '"../../coco/images/train/a.png"')
    coco_path.write_text(text)
    frames = import_and_check(coco_path, "--labels", "polyp")
    assert frames[0].mask_path.is_relative_to(tmp_path / "out/masks")


def test_subset_image_directory_takes_precedence(coco_path, import_and_check):
    save_image("coco/images/a.png", generate_sample(0)[0])
    frames = import_and_check(coco_path, "--labels", "polyp", "background")
    assert frames[0].image_path.endswith("train/a.png")


def test_unlisted_images_are_reported(coco_path, import_and_check, capsys):
    save_image("coco/images/train/z.png", generate_sample(0)[0])
    import_and_check(coco_path, "--labels", "polyp")
    assert "1 images with no annotations, such as" in capsys.readouterr().out


def edit_json(path, edit_content):
    content = json.loads(path.read_text())
    edit_content(content)
    path.write_text(json.dumps(content))


@pytest.mark.parametrize(
    "edit_content",
    [
        update_entry("images", 0, width=64.0, height="48"),
        update_entry("images", 0, width=None, height=None),
        update_entry("images", 0, file_name="C:\\Users\\me\\a.png"),
        update_entry("annotations", 0, image_id="0", category_id=1.0),
        update_entry("annotations", 0, segmentation=RECTANGLE),
        update_entry("annotations", 0, segmentation=[[8, 8], [24, 8], [24, 20], [8, 20]]),
        update_entry("annotations", 0, segmentation=[RECTANGLE, [], [1, 1, 5, 5]]),
        lambda content: content["annotations"].append(
            dict(image_id=0, category_id=1, segmentation=[], bbox=[8, 8, 18, 13])
        ),
    ],
)
def test_exporter_variant_gives_same_mask(edit_content, write_coco, import_frames):
    path = write_coco(["a"])
    edit_json(path, edit_content)
    [frame] = import_frames(path)
    mask = read_mask(frame.mask_path)
    assert mask[8:20, 8:24].all()
    assert mask.sum() == 12 * 16


@pytest.mark.parametrize(
    ("edit_content", "message"),
    [
        (update_entry("images", 1, width=64.5, height=48), r"images\[1\]: width"),
        (update_entry("annotations", 1, category_id=7), r"annotations\[1\]: category_id"),
        (update_entry("annotations", 1, segmentation=[[1, "x"] * 3]), r"b\.png: segmentation"),
        (update_entry("annotations", 1, segmentation=[RECTANGLE[:-1]]), r"b\.png: segmentation"),
    ],
)
def test_error_names_record_and_field(edit_content, message, write_coco, import_frames):
    path = write_coco(["a", "b"])
    edit_json(path, edit_content)
    with pytest.raises(DatasetError, match=message):
        import_frames(path)


def test_two_paths_cannot_share_an_image(write_coco, import_frames):
    path = write_coco(["a", "b"])
    for index in range(2):
        edit_json(path, update_entry("images", index, file_name=f"/video{index}/a.png"))
    with pytest.raises(DatasetError, match="both match"):
        import_frames(path)


def test_annotation_with_score_is_model_labelled(coco_path, import_frames):
    edit_json(coco_path, update_entry("annotations", 0, score=0.3))
    assert import_frames(coco_path, labels=["polyp"])[0].is_model_labelled
