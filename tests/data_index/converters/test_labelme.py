import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import save_image
from PIL import ExifTags, Image

from mmseg_polyp.fileio.images import read_image
from mmseg_polyp.fileio.masks import read_mask

OUTER = [[8, 8], [40, 8], [40, 40], [8, 40]]
INNER = [[20, 20], [30, 20], [30, 30], [20, 30]]


@pytest.fixture
def labelme_directory(exports_directory):
    return Path(shutil.copytree(exports_directory / "labelme", "in"))


def test_rotation_tag_is_applied(labelme_directory, import_and_check):
    upright_image = read_image(labelme_directory / "a.png")
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 3
    save_image(labelme_directory / "a.png", upright_image[::-1, ::-1], exif=exif)
    frames = import_and_check(labelme_directory, "--labels", "polyp")
    assert (read_image(Path(frames[0].image_path)) == upright_image).all()


@pytest.mark.parametrize(
    ("points", "image_name", "message"),
    [
        ([[900, 5], [950, 5], [950, 30]], "a.png", "outside its image"),
        ([[5, 5], [20, 5], [np.nan, 30]], "a.png", "NaN"),
        ([[0.1, 0.1], [0.6, 0.1], [0.6, 0.7]], "a.png", "in pixels"),
        ([[5, 5], [20, 5], [20, 30]], "c.png", "correct its imagePath"),
    ],
)
def test_invalid_annotation_is_rejected(
    points, image_name, message, labelme_directory, get_import_error
):
    json_path = labelme_directory / "a.json"
    content = json.loads(json_path.read_text())
    content.update(shapes=[dict(label="polyp", points=points)], imagePath=image_name)
    json_path.write_text(json.dumps(content))
    assert message in get_import_error(labelme_directory, "--labels", "polyp")


@pytest.mark.parametrize(
    ("shapes", "expected_area"),
    [
        ([("polyp", OUTER), ("snare", INNER)], 33**2 - 11**2),
        ([("polyp", OUTER), ("_background_", INNER)], 33**2 - 11**2),
        ([("snare", INNER), ("polyp", OUTER)], 33**2),
    ],
)
def test_shapes_are_drawn_in_file_order(shapes, expected_area, write_labelme, import_frames):
    write_labelme("a", shapes)
    [frame] = import_frames("in", labels=["polyp"])
    assert read_mask(frame.mask_path).sum() == expected_area


@pytest.mark.parametrize("label", [None, " "])
def test_shape_without_label_is_rejected(label, write_labelme, get_import_error):
    write_labelme("a", [("polyp", INNER), (label, OUTER)])
    assert "shapes[1]: the label must be a name" in get_import_error("in", "--labels", "polyp")


def test_fully_covered_polyp_is_rejected(write_labelme, get_import_error):
    write_labelme("a", [("polyp", INNER), ("region", OUTER)])
    assert "a later shape covers it" in get_import_error("in", "--labels", "polyp")


@pytest.mark.parametrize(("point_count", "message"), [(100_000, "20,000"), (20_000, "500,000")])
def test_polygon_above_limit_is_rejected(point_count, message, write_labelme, get_import_error):
    write_labelme("a", [("polyp", [[0, 0], [63, 47]] * (point_count // 2))])
    assert f"the limit is {message}" in get_import_error("in")
