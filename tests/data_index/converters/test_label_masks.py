import shutil

import numpy as np
import pytest
from helpers import generate_sample, save_image, write_labeled_images
from PIL import Image

from mmseg_polyp.fileio.masks import read_mask


@pytest.fixture
def palette_indices():
    """Write the dataset ``d``, whose one mask has several labels, and return its indices."""
    write_labeled_images("d/images/test", "d/masks/test", [0])
    indices = generate_sample(0)[1] // 255
    indices[:, :6] += 2
    mask = Image.fromarray(indices)
    mask.putpalette([0, 0, 0, 128, 0, 0, 0, 128, 0, 0, 0, 128])
    save_image("d/masks/test/0.png", mask)
    return indices


@pytest.mark.usefixtures("palette_indices")
def test_multiple_labels_error_lists_colors(get_import_error):
    assert "128,0,0" in get_import_error("d")


@pytest.mark.usefixtures("palette_indices")
def test_absent_label_is_rejected(get_import_error):
    assert "no pixel" in get_import_error("d", "--labels", "7")


@pytest.mark.parametrize("label", ["1", "128,0,0"])
def test_label_is_selected_by_index_or_color(label, palette_indices, import_and_check):
    [frame] = import_and_check("d", "--labels", label)
    assert frame.split == "test"
    assert np.array_equal(read_mask(frame.mask_path), palette_indices == 1)


@pytest.mark.parametrize(
    ("mask_name", "foreground_value", "message"),
    [("b.png", 255, "add 255 to labels"), ("b.jpg", 1, "JPEG")],
)
def test_mask_that_would_lose_its_polyp_is_rejected(
    mask_name, foreground_value, message, get_import_error
):
    image, mask = generate_sample(0)
    save_image("i/a.png", image)
    save_image("i/b.png", image)
    save_image("m/a.png", mask // 255)
    save_image(f"m/{mask_name}", mask // 255 * foreground_value)
    assert message in get_import_error("m", "--images", "i", "--labels", "1")


def test_zip_names_its_subset(import_frames):
    write_labeled_images("content/images", "content/masks", [0, 1])
    frames = import_frames(shutil.make_archive("hospital", "zip", "content"))
    assert [frame.subset for frame in frames] == ["hospital"] * 2


def test_subdirectories_with_different_names_are_paired(import_frames):
    write_labeled_images("d/images/input", "d/masks/target", [0])
    [frame] = import_frames("d")
    assert frame.image_path.endswith("input/0.png")
    assert np.array_equal(read_mask(frame.mask_path), generate_sample(0)[1] > 0)


@pytest.mark.parametrize(("background_labels", "expected_mask"), [([], ""), (["3"], "none")])
def test_unlisted_value_is_not_polyp_free(background_labels, expected_mask, import_frames):
    write_labeled_images("d/images", "d/masks", [0, 1])
    for index, value in enumerate([1, 3]):
        save_image(f"d/masks/{index}.png", generate_sample(index)[1] // 255 * value)
    frames = import_frames("d", labels=["1"], background_labels=background_labels)
    assert frames[1].mask == expected_mask
