"""Masks and probability maps in the encodings that datasets and other programs use."""

from pathlib import Path

import cv2
import numpy as np
import pytest
import tifffile
from helpers import save_image
from numpy.testing import assert_array_equal
from PIL import ExifTags, Image

from mmseg_polyp.errors import DatasetError
from mmseg_polyp.fileio.masks import encode_label_mask, read_mask, read_probability_map

MASK = np.pad(np.ones((20, 27), np.uint8), ((5, 23), (11, 26)))
SECOND_MASK = np.pad(np.ones((9, 9), np.uint8), ((35, 4), (50, 5)))
MASK_BORDER = cv2.dilate(MASK, np.ones((5, 5), np.uint8)) - MASK
ZEROS = np.zeros_like(MASK)
OPAQUE = np.full_like(MASK, 255)
RED = (255, 0, 0)


def create_palette_image(colors, indices=MASK):
    image = Image.fromarray(indices)
    image.putpalette([channel for color in colors for channel in color])
    return image


def create_color_mask(background, *regions):
    """Fill each (mask, color) of ``regions`` on the gray level ``background``."""
    pixels = np.full((*MASK.shape, 3), background, np.uint8)
    for mask, color in regions:
        pixels[mask > 0] = color
    return pixels


VALID_MASKS = {
    "0-255.png": MASK * 255,
    "0-1.png": MASK,
    "1-bit.png": MASK > 0,
    "1-bit.bmp": MASK > 0,
    "16-bit.png": MASK * np.uint16(65535),
    "16-bit-0-1.png": MASK.astype(np.uint16),
    "16-bit-0-255.tif": MASK * np.uint16(255),
    "float.tif": MASK.astype(np.float32),
    "palette.png": create_palette_image([(0, 0, 0), (255, 255, 255)]),
    "voc-palette.png": create_palette_image([(0, 0, 0), (128, 0, 0)]),
    "black-palette.png": create_palette_image([(0, 0, 0), (0, 0, 0)]),
    "rgb.png": np.dstack([MASK * 255] * 3),
    "red.png": create_color_mask(0, (MASK, RED)),
    "rgba.png": np.dstack([MASK * 255] * 3 + [OPAQUE]),
    "white-layer.png": np.dstack([OPAQUE] * 3 + [MASK * 255]),
    "black-layer.png": np.dstack([ZEROS] * 3 + [MASK * 255]),
    "zero-alpha.png": np.dstack([MASK * 255] * 3 + [ZEROS]),
    "noisy.jpg": MASK * 255,
    "gray.png": 128 + MASK,
}
VOC_PALETTE = [(0, 0, 0), (128, 0, 0), *[(0, 0, 0)] * 253, (224, 224, 192)]
# Each entry is the image, and the values that the error message must list.
AMBIGUOUS_MASKS = {
    "void.png": (create_palette_image(VOC_PALETTE, MASK + 255 * MASK_BORDER), "224,224,192"),
    "white-void.png": (create_color_mask(0, (MASK, RED), (MASK_BORDER, 255)), "255,255,255"),
    "dark-label.png": (create_color_mask(0, (MASK, RED), (SECOND_MASK, (0, 128, 0))), "0,128,0"),
    "bright-labels.png": (
        create_color_mask(0, (MASK, (250, 50, 83)), (SECOND_MASK, (250, 120, 0))),
        "250,120,0",
    ),
    "128.png": (128 * MASK + 255 * SECOND_MASK, "0, 128, 255"),
    "128.jpg": (128 * MASK + 255 * SECOND_MASK, "128"),
    "thirds.png": (85 * MASK + 170 * SECOND_MASK, "0, 85, 170"),
    "consecutive.png": (MASK + 2 * SECOND_MASK + 255 * MASK_BORDER, "0, 1, 2, 255"),
    "ids.png": (MASK + np.uint16(300) * SECOND_MASK, "0, 1, 300"),
    "red-on-white.png": (create_color_mask(255, (MASK, RED)), "255,0,0; 255,255,255"),
    "inverted.png": (255 - 255 * MASK, "0, 255"),
    "inverted-1.png": (1 - MASK, "0, 1"),
    "inverted.jpg": (255 - 255 * MASK, "255"),
}
PROBABILITY_MAPS = {
    "above-1.tif": MASK * np.float32(1.0000002),
    "bicubic.tif": MASK * np.float32(1.2) - np.float32(0.1),
    "voc.png": create_palette_image([(0, 0, 0), (128, 0, 0)]),
    "16-bit.png": MASK * np.uint16(65535),
}


@pytest.mark.parametrize("name", VALID_MASKS)
def test_read_mask_supports_encoding(name):
    assert_array_equal(read_mask(save_image(name, VALID_MASKS[name])), MASK)


def test_read_mask_supports_float64_tiff():
    tifffile.imwrite("mask.tif", MASK.astype(float))
    assert_array_equal(read_mask(Path("mask.tif")), MASK)


@pytest.mark.parametrize(
    "channels",
    [[MASK * np.uint16(255)] * 3, [ZEROS] * 3 + [MASK * np.uint16(65535)]],
    ids=["rgb", "alpha"],
)
def test_read_mask_supports_16_bit_color_png(channels):
    cv2.imwrite("mask.png", np.dstack(channels))
    assert_array_equal(read_mask(Path("mask.png")), MASK)


def test_read_mask_applies_orientation_of_uncompressed_tiff():
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    assert_array_equal(read_mask(save_image("mask.tif", np.rot90(MASK * 255), exif=exif)), MASK)


def test_read_mask_returns_union_of_directory():
    save_image("masks/a.png", MASK * 255)
    save_image("masks/b.png", MASK[::-1] * 255)
    assert_array_equal(read_mask(Path("masks")), MASK | MASK[::-1])


def test_read_mask_ignores_noise_in_empty_jpeg():
    assert not read_mask(save_image("empty.jpg", MASK * 6)).any()


def test_read_mask_treats_transparent_image_as_empty():
    assert not read_mask(save_image("empty.png", np.dstack([OPAQUE] * 3 + [ZEROS]))).any()


def test_read_mask_thresholds_antialiased_edges():
    blurred = cv2.GaussianBlur(MASK * 255, (0, 0), 1.5)
    assert_array_equal(read_mask(save_image("mask.png", blurred)), blurred > 128)


def test_read_mask_ignores_low_intensity_artifacts():
    pixels = MASK * 255 + SECOND_MASK * 11
    pixels[-1, :3] = 9, 10, 13
    assert_array_equal(read_mask(save_image("mask.png", pixels)), MASK)


@pytest.mark.parametrize("name, max_error_count", [("bkai.png", 0), ("bkai.jpeg", 11)])
def test_read_mask_merges_bkai_red_and_green(name, max_error_count):
    pixels = create_color_mask(0, (MASK, RED), (SECOND_MASK, (0, 255, 0)))
    assert (read_mask(save_image(name, pixels)) != MASK + SECOND_MASK).sum() <= max_error_count


@pytest.mark.parametrize("foreground_value", [1, 30])
def test_read_mask_rejects_foreground_within_jpeg_noise(foreground_value):
    with pytest.raises(DatasetError, match=r"mask\.jpg.*save it as PNG"):
        read_mask(save_image("mask.jpg", MASK * foreground_value))


@pytest.mark.parametrize("third_value", [2, 255])
def test_read_mask_rejects_multiple_labels(third_value):
    mask = MASK.copy()
    mask[0] = third_value
    with pytest.raises(DatasetError, match=rf"mask\.png contains the values 0, 1, {third_value}"):
        read_mask(save_image("mask.png", mask))


@pytest.mark.parametrize("name", AMBIGUOUS_MASKS)
def test_read_mask_lists_values_of_ambiguous_mask(name):
    pixels, values = AMBIGUOUS_MASKS[name]
    with pytest.raises(DatasetError, match=f"{name} contains the values .*{values}.*--labels"):
        read_mask(save_image(name, pixels))


def test_read_mask_rejects_min_is_white_tiff():
    tifffile.imwrite("mask.tif", MASK > 0)
    with pytest.raises(DatasetError, match="background"):
        read_mask(Path("mask.tif"))


def test_read_mask_rejects_multiple_pages():
    tifffile.imwrite("mask.tif", np.stack([ZEROS, MASK]))
    with pytest.raises(DatasetError, match=r"mask\.tif.*1 page, got 2"):
        read_mask(Path("mask.tif"))


@pytest.mark.parametrize("name", PROBABILITY_MAPS)
def test_read_probability_map_supports_encoding(name):
    assert_array_equal(read_probability_map(save_image(name, PROBABILITY_MAPS[name])), 255 * MASK)


def test_read_probability_map_does_not_infer_bit_depth():
    assert read_probability_map(save_image("map.png", MASK * np.uint16(1028))).max() == 4


def test_read_probability_map_rejects_logits():
    with pytest.raises(DatasetError, match="logits"):
        read_probability_map(save_image("map.tif", MASK * np.float32(12) - 6))


def test_read_probability_map_rejects_palette_without_black():
    image = create_palette_image([(120, 120, 120), (6, 230, 230)])
    with pytest.raises(DatasetError, match="120,120,120"):
        read_probability_map(save_image("ade20k.png", image))


def test_imported_polyp_may_cover_the_border():
    path = Path("large.png")
    path.write_bytes(encode_label_mask(MASK == 0))
    assert_array_equal(read_mask(path), 1 - MASK)


def test_border_polyp_of_earlier_import_is_read():
    save_image("masks/ordinary.png", 255 * MASK)
    assert_array_equal(read_mask(save_image("masks/large.png", 1 - MASK)), 1 - MASK)
