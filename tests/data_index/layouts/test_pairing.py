from pathlib import Path

import numpy as np
import pytest
from helpers import generate_sample, save_image

from mmseg_polyp.data_index import index_dataset
from mmseg_polyp.errors import DatasetError
from mmseg_polyp.fileio.masks import read_mask

# The path templates of the image, the mask and any auxiliary files.
LAYOUTS = {
    "pranet": ("images/{}.JPG", "masks/{}.png"),
    "singular": ("image/{}.tif", "mask/{}.tiff"),
    "clinicdb": ("Original/{}.tif", "Ground Truth/{}.tif"),
    "colondb": ("{}.tiff", "p{}.tiff", "cp{}.tiff"),
    "etis": ("ETIS-LaribPolypDB/{}.tif", "Ground Truth/p{}.tif"),
    "bkai": ("train/train/{}.jpeg", "train_gt/train_gt/{}.png"),
    "isic": (
        "ISIC2018_Task1-2_Training_Input/{}.jpg",
        "ISIC2018_Task1_Training_GroundTruth/{}_segmentation.png",
    ),
    "data science bowl": ("{0}/images/{0}.png", "{}/masks/a.png"),
    "sun-seg": ("Frame/case1/{}.jpg", "GT/case1/{}.png", "Edge/case1/{}.png"),
    "voc": ("JPEGImages/{}.jpg", "SegmentationClass/{}.png", "SegmentationObject/{}.png"),
    "mmseg": ("img_dir/{}.jpg", "ann_dir/{}.png"),
    "mask suffix": ("images/{}.jpg", "labels/{}_Mask.png"),
    "two suffixes": ("images/{}.jpg", "annotations/{}.jpg.png"),
    "flat": ("{}.jpg", "{}_mask.png"),
}


def index_files(*relative_paths):
    """Write the files under ``d``, and return the frames that have an image."""
    for path in relative_paths:
        save_image(f"d/{path}", generate_sample(0)[1])
    return [frame for frame in index_dataset(Path("d")).frames if frame.image_path]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layout_pairs_images_with_masks_by_name(layout, tmp_path):
    root = tmp_path / "données 1"
    for number in (10, 2):
        image_path, mask_path, *auxiliary_paths = (
            root / template.format(number) for template in LAYOUTS[layout]
        )
        for path, pixels in zip((image_path, mask_path), generate_sample(number), strict=True):
            save_image(path, pixels)
            for ignored_name in (".DS_Store", f"._{path.name}", "Thumbs.db", "notes.txt"):
                (path.parent / ignored_name).write_text("ignored")
        for path in auxiliary_paths:
            save_image(path, np.zeros_like(generate_sample(0)[1]))
    frames, warnings = index_dataset(root)
    assert [(frame.name, frame.subset, frame.split, frame.error) for frame in frames] == [
        ("2", root.name, "", ""),
        ("10", root.name, "", ""),
    ]
    assert len(warnings) == len(auxiliary_paths)
    for frame in frames:
        assert (read_mask(frame.mask_path) * 255 == generate_sample(int(frame.name))[1]).all()


def test_image_with_two_candidate_masks_is_unpaired():
    [frame] = index_files("images/a.png", "masks/a_mask.png", "masks/a_gt.png")
    assert "has no mask" in frame.error


def test_pairing_ignores_letter_case():
    [frame] = index_files("images/B.png", "masks/b.png")
    assert not frame.error
    assert frame.mask_path.name == "b.png"


def test_mask_in_unsupported_format_is_reported():
    Path("d/masks").mkdir(parents=True)
    np.save("d/masks/c.npy", generate_sample(0)[1])
    [frame] = index_files("images/c.png")
    assert "c.npy is not an image file" in frame.error


def test_duplicate_stem_is_rejected():
    with pytest.raises(DatasetError, match="same stem"):
        index_files("images/a.png", "images/a.jpg", "masks/a.png")
