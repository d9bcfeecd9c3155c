"""Image files of different formats, bit depths and orientations."""

import struct
import subprocess
import sys
import zlib
from pathlib import Path

import cv2
import numpy as np
import pytest
import tifffile
from helpers import generate_frames, save_image
from numpy.testing import assert_array_equal
from PIL import ExifTags, Image

from mmseg_polyp.errors import PolypError
from mmseg_polyp.fileio.images import read_image, read_image_header

[IMAGE] = generate_frames(1, (64, 48))
GRAY = IMAGE[..., 0]
GRAY_AS_RGB = np.dstack([GRAY] * 3)


@pytest.mark.parametrize("pixels", [GRAY, GRAY * np.uint16(257)], ids=["8-bit", "16-bit"])
def test_read_image_converts_grayscale_to_rgb(pixels):
    assert_array_equal(read_image(save_image("gray.png", pixels)), GRAY_AS_RGB)


def test_read_image_drops_alpha_and_accepts_non_ascii_path():
    rgba = np.dstack([IMAGE, np.full_like(GRAY, 255)])
    assert_array_equal(read_image(save_image("é a.png", rgba)), IMAGE)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif"])
def test_exif_orientation_applies_to_pixels_and_header(suffix):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    path = save_image(f"rotated{suffix}", np.rot90(IMAGE), exif=exif)
    assert read_image_header(path).size == (64, 48)
    assert np.abs(read_image(path) - IMAGE.astype(int)).mean() < 8


def test_read_image_supports_clinicdb_rgb_tagged_as_grayscale():
    path = Path("1.tif")
    tifffile.imwrite(
        path, IMAGE, photometric="minisblack", planarconfig="contig", compression="lzw"
    )
    # CVC-ClinicDB also omits the ExtraSamples tag (338).
    content = path.read_bytes().replace(struct.pack("<HH", 338, 3), struct.pack("<HH", 999, 3))
    path.write_bytes(content)
    assert_array_equal(read_image(path), IMAGE)


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("gain", [1, 4, 16, 64, 257])
def test_read_image_infers_bit_depth(suffix, gain):
    cv2.imwrite(f"color{suffix}", IMAGE[..., ::-1] * np.uint16(gain))
    cv2.imwrite(f"gray{suffix}", GRAY * np.uint16(gain))
    assert_array_equal(read_image(Path(f"color{suffix}")), IMAGE)
    assert_array_equal(read_image(Path(f"gray{suffix}")), GRAY_AS_RGB)


def test_read_image_supports_planar_tiff():
    planes = np.moveaxis(IMAGE * np.uint16(257), 2, 0)
    tifffile.imwrite("planar.tif", planes, photometric="rgb", planarconfig="separate")
    assert_array_equal(read_image(Path("planar.tif")), IMAGE)


def test_read_image_scales_unit_range_floats():
    tifffile.imwrite("image.tif", (IMAGE / 255).astype(np.float32), photometric="rgb")
    assert_array_equal(read_image(Path("image.tif")), IMAGE)


@pytest.mark.parametrize(
    "pixels, message",
    [(IMAGE / 60 - 2, r"must be in \[0, 65535\]"), (IMAGE / 150, "bit depth is ambiguous")],
    ids=["normalized", "above-1"],
)
def test_read_image_rejects_floats_outside_unit_range(pixels, message):
    tifffile.imwrite("image.tif", pixels.astype(np.float32), photometric="rgb")
    with pytest.raises(PolypError, match=message):
        read_image(Path("image.tif"))


def test_read_image_rejects_10_bit_image_with_16_bit_text():
    pixels = IMAGE * np.uint16(4)
    pixels[:2, :9] = 65535
    cv2.imwrite("image.png", pixels)
    with pytest.raises(PolypError, match="bit depth is ambiguous"):
        read_image(Path("image.png"))


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif"])
@pytest.mark.parametrize("fraction", [0, 0.01, 0.8])
def test_read_image_names_truncated_file(suffix, fraction):
    path = save_image(f"truncated{suffix}", IMAGE)
    path.write_bytes(path.read_bytes()[: int(fraction * path.stat().st_size)])
    with pytest.raises(PolypError, match=path.name):
        read_image(path)


@pytest.mark.skipif(sys.platform != "linux", reason="requires RLIMIT_AS")
@pytest.mark.parametrize("side_length", [9000, 60000])
def test_read_image_rejects_oversized_image_before_decoding(side_length):
    content = bytearray(save_image("huge.png", IMAGE).read_bytes())
    content[16:24] = struct.pack(">II", side_length, side_length)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    Path("huge.png").write_bytes(content)
    script = (
        "import resource, pathlib; from mmseg_polyp.fileio.images import read_image;"
        "used = int(open('/proc/self/statm').read().split()[0]) * resource.getpagesize();"
        "resource.setrlimit(resource.RLIMIT_AS, (used + 2**26,) * 2);"
        "read_image(pathlib.Path('huge.png'))"
    )
    stderr = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
    last_line = stderr.splitlines()[-1]
    assert "huge.png" in last_line
    assert "the limit is" in last_line


@pytest.mark.parametrize(("maximum", "expected_value"), [(1030, 200), (4000, 50)])
@pytest.mark.parametrize("is_multi_page", [False, True])
def test_images_of_one_source_have_one_bit_depth(maximum, expected_value, is_multi_page):
    pages = np.full((2, 8, 8), 800, np.uint16)
    pages[:, 0, 0] = 1020, maximum
    if is_multi_page:
        tifffile.imwrite("pages.tif", pages, photometric="minisblack")
        images = [read_image(Path("pages.tif"), page_index) for page_index in range(2)]
    else:
        paths = [save_image(f"frames/{index}.png", page) for index, page in enumerate(pages)]
        images = map(read_image, paths)
    assert [image[4, 4, 0] for image in images] == [expected_value] * 2


def test_image_far_above_the_depth_of_its_source_is_rejected():
    paths = [
        save_image(f"frames/{index}.png", np.full((8, 8), 60000 if index == 1 else 800, np.uint16))
        for index in range(40)
    ]
    with pytest.raises(PolypError, match="have 10 bits"):
        read_image(paths[1])


def test_side_above_limit_is_rejected():
    with pytest.raises(PolypError, match="16,384 pixels a side"):
        read_image(save_image("wide.png", np.zeros((8, 70000), np.uint8)))
