"""Read and write image files."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageFile, ImageOps, UnidentifiedImageError

from mmseg_polyp.errors import PolypError

from .directories import list_files

MAX_PIXELS = 8192 * 8192
"""Eight times a 4K frame, and more than the largest image of ISIC 2018."""
MAX_SIDE = 16384
"""The limit of H.264 and WebP, in pixels."""
PILLOW_FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "WEBP", "GIF")
TIFF_SUFFIXES = (".tif", ".tiff")
# Cameras store these bit depths in 16 bits.
BIT_DEPTHS = (8, 10, 12, 14, 16)
# Sharpening and interpolation overshoot the white level by up to this factor.
MAX_OVERSHOOT = 1.1
BIT_DEPTH_SAMPLE_COUNT = 32
# The EXIF orientations that swap width and height.
TRANSPOSED_ORIENTATIONS = (5, 6, 7, 8)

# MAX_PIXELS is below Pillow's warning threshold, and exceeding it is an error.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


class ImageHeader(NamedTuple):
    """The properties of an image that are available without decoding it.

    Attributes:
        size: The (width, height) after applying ``orientation``.
        orientation: The EXIF orientation, from 1 (upright) to 8.
    """

    size: tuple[int, int]
    orientation: int


def check_image_size(width: int, height: int, source: object) -> None:
    """Raise ``PolypError``, naming ``source``, above the size limits. Call this before decoding."""
    if width * height > MAX_PIXELS:
        raise PolypError(f"{source} is {width} x {height}; the limit is {MAX_PIXELS:,} pixels")
    if max(width, height) > MAX_SIDE:
        raise PolypError(f"{source} is {width} x {height}; the limit is {MAX_SIDE:,} pixels a side")


def read_image_header(path: Path) -> ImageHeader:
    """Read the size and orientation of the image at ``path``, without decoding it if possible."""
    with _open_image(path) as image:
        if image is None:
            height, width = _read_with_tifffile(path).shape[:2]
            return ImageHeader((width, height), orientation=1)
        # PngImageFile.getexif decodes the entire image, in case a tag follows the pixel data.
        orientation = Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1)
        is_transposed = orientation in TRANSPOSED_ORIENTATIONS and image.format != "TIFF"
        size = image.size[::-1] if is_transposed else image.size
        return ImageHeader(size, orientation if orientation in range(1, 9) else 1)


def read_image(path: Path, page_index: int = 0) -> np.ndarray:
    """Read page ``page_index`` of an image as upright (H, W, 3) RGB uint8.

    Above 8 bits, all images of one source have one scale: see :func:`_measure_source_levels`.
    """
    pixels = np.atleast_3d(read_pixels(path, page_index))[..., :3]
    if pixels.dtype != np.uint8:
        pixels = _scale_to_source_depth(pixels, path)
    if pixels.shape[2] == 1:
        return cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB)
    return np.require(pixels, requirements=["C", "W"])


def read_pixels(path: Path, page_index: int = 0) -> np.ndarray:
    """Read upright (H, W) grayscale, (H, W, 3) RGB or (H, W, 4) RGBA in the file's bit depth."""
    with _open_image(path) as image:
        if image is None:
            return _read_with_tifffile(path, page_index)
        if page_index:
            image.seek(page_index)
            check_image_size(image.width, image.height, path)
        if image.mode.startswith("RGB") and _has_high_bit_depth(image):
            # Pillow keeps only the high byte of 16-bit color, which may be zero everywhere.
            if image.format == "TIFF":
                return _read_with_tifffile(path, page_index)
            return _read_16_bit_png(path)
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode == "P" and not any(image.getpalette() or ()):
            # With an all-black palette, only the indices carry information.
            return np.asarray(image)
        if image.mode in ("L", "F", "RGB", "RGBA") or image.mode.startswith("I"):
            return np.asarray(image)
        if image.has_transparency_data:
            return np.asarray(image.convert("RGBA"))
        return np.asarray(image.convert("L" if image.mode == "1" else "RGB"))


def count_pages(path: Path) -> int:
    """Return the number of pages of a TIFF or GIF file, or 1 for any other file."""
    if path.suffix.lower() not in (*TIFF_SUFFIXES, ".gif"):
        return 1
    with _open_image(path) as image:
        if image:
            return getattr(image, "n_frames", 1)
        with _open_tiff(path) as tiff:
            return len(tiff.pages)


def read_palette_indices(path: Path) -> np.ndarray | None:
    """Read the upright (H, W) indices of a palette image. Return None for any other image."""
    with _open_image(path) as image:
        if image is None or image.mode != "P":
            return None
        return np.asarray(ImageOps.exif_transpose(image))


def read_text_chunks(path: Path) -> dict[str, str]:
    """Read the text that precedes the pixels of a PNG. Return nothing for any other image."""
    with _open_image(path) as image:
        if image is None or image.format != "PNG":
            return {}
        return {str(key): value for key, value in image.info.items() if isinstance(value, str)}


def convert_to_uint8(pixels: np.ndarray, source: object) -> np.ndarray:
    """Scale ``pixels`` to uint8, assuming the smallest bit depth that fits their maximum.

    Floats range to 1, or to any of ``BIT_DEPTHS``.

    Args:
        pixels: An array of any shape. It is returned unchanged if it is uint8.
        source: The name to use in error messages.
    """
    if pixels.dtype == np.uint8:
        return pixels
    low, high = pixels.min().item(), pixels.max().item()
    if pixels.dtype.kind == "f" and low > -0.25 and high < 1.25:
        # Interpolation overshoots [0, 1] slightly.
        return np.rint(pixels.clip(0, 1) * 255).astype(np.uint8)
    _require_16_bit_range(low, high, source)
    bit_depth = next(bits for bits in BIT_DEPTHS if high < 2**bits)
    return (pixels // 2 ** (bit_depth - 8)).astype(np.uint8)


def write_image(path: Path, pixels: np.ndarray) -> None:
    """Write (H, W) grayscale or (H, W, 3) RGB uint8 in the format given by the suffix."""
    write_encoded_image(path, encode_image(pixels, path.suffix))


def write_encoded_image(path: Path, content: bytes) -> None:
    """Write ``content`` to ``path``, creating its directory. Leave no file on failure."""
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        path.write_bytes(content)
    except OSError:
        # A full disk leaves an empty file, which could be mistaken for a result.
        path.unlink(missing_ok=True)
        raise


def encode_image(pixels: np.ndarray, suffix: str, quality: int = 95) -> bytes:
    """Encode (H, W) grayscale or (H, W, 3) RGB uint8. ``quality`` applies to JPEG."""
    if pixels.ndim == 3:
        pixels = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
    options = [] if suffix.lower() == ".png" else [cv2.IMWRITE_JPEG_QUALITY, quality]
    return cv2.imencode(suffix, pixels, options)[1].tobytes()


def _require_16_bit_range(low: float, high: float, source: object) -> None:
    if not 0 <= low <= high < 2**16:
        raise PolypError(f"{source}: pixel values must be in [0, 65535], got [{low:g}, {high:g}]")


def _scale_to_source_depth(pixels: np.ndarray, path: Path) -> np.ndarray:
    """Scale the (H, W, C) ``pixels`` of ``path`` to uint8, by the bit depth of its source."""
    low, high = pixels.min().item(), pixels.max().item()
    is_float = pixels.dtype.kind == "f"
    if is_float and low > -0.25 and high < 1.25:
        return convert_to_uint8(pixels, path)
    _require_16_bit_range(low, high, path)
    source = path.absolute() if count_pages(path) > 1 else path.absolute().parent
    maximum, percentile_90 = _measure_source_levels(
        source, source.stat().st_mtime_ns, path.suffix.lower(), pixels.shape, pixels.dtype
    ) or _measure_levels(pixels)
    bit_depth = next(bits for bits in BIT_DEPTHS if maximum < MAX_OVERSHOOT * 2**bits)
    divisor = 2 ** (bit_depth - 8)
    # Scaling would make the source almost black. The cause may be burned-in text or a hot pixel
    # far above the other values, or floats that slightly exceed 1.
    black_level = 0.1 if is_float else 32
    is_dark = black_level < percentile_90 < 16 * divisor
    if is_dark and (maximum > 127 * divisor or percentile_90 < 16):
        raise PolypError(
            f"{path}: the bit depth is ambiguous, because the maximum in {source} is {maximum:g} "
            f"but 90% of the values are at most {percentile_90:g}. Save the images with 8 bits"
        )
    if high >= MAX_OVERSHOOT * 2**bit_depth and np.percentile(pixels, 90) >= 2**bit_depth:
        raise PolypError(
            f"{path} has values up to {high:g}, but other images in {source} have {bit_depth} "
            "bits. Keep one bit depth in a directory, or save the images with 8 bits"
        )
    return (pixels // divisor).clip(max=255).astype(np.uint8)


@lru_cache(256)
def _measure_source_levels(
    source: Path, modification_time: int, suffix: str, shape: tuple[int, ...], dtype: np.dtype
) -> tuple[float, float] | None:
    """Return the highest maximum and 90th percentile of an evenly spaced sample of a source.

    Args:
        source: A multi-page file, or a directory.
        modification_time: That of ``source``, which invalidates the cache.
        suffix: Files with another suffix are from another camera.
        shape: So are images with another (H, W, C) shape.
        dtype: So are images with another dtype.
    """
    if source.is_dir():
        pages = [(path, 0) for path in list_files(source, {suffix})]
    else:
        pages = [(source, page_index) for page_index in range(count_pages(source))]
    levels = []
    for path, page_index in pages[:: len(pages) // BIT_DEPTH_SAMPLE_COUNT + 1]:
        # An unreadable file is reported when it is read itself.
        with suppress(PolypError):
            pixels = np.atleast_3d(read_pixels(path, page_index))[..., :3]
            if pixels.shape == shape and pixels.dtype == dtype:
                _require_16_bit_range(pixels.min(), pixels.max(), path)
                levels.append(_measure_levels(pixels))
    return tuple(np.max(levels, axis=0).tolist()) if levels else None


def _measure_levels(pixels: np.ndarray) -> tuple[float, float]:
    return float(pixels.max()), float(np.percentile(pixels, 90))


@contextmanager
def _open_image(path: Path) -> Iterator[ImageFile.ImageFile | None]:
    """Yield the image, or None for a TIFF that Pillow does not support.

    Decoding errors within the context are converted to a ``PolypError`` that names ``path``.
    """
    try:
        # Given a path, Pillow memory-maps a rotated, uncompressed TIFF with the wrong shape.
        with path.open("rb") as file:
            image: ImageFile.ImageFile | None
            try:
                image = Image.open(file, formats=PILLOW_FORMATS)
                check_image_size(image.width, image.height, path)
            except UnidentifiedImageError:
                if path.suffix.lower() not in TIFF_SUFFIXES:
                    raise OSError("it is not an image") from None
                image = None
            yield image
    except Image.DecompressionBombError as error:
        raise PolypError(f"{path} is too large; the limit is {MAX_PIXELS:,} pixels") from error
    except (OSError, ValueError, SyntaxError, IndexError, EOFError) as error:
        reason = getattr(error, "strerror", None) or error
        raise PolypError(f"cannot read {path}: {reason}") from error


def _has_high_bit_depth(image: Any) -> bool:
    if image.format == "TIFF":
        return max(image.tag_v2.get(ExifTags.Base.BitsPerSample, [8])) > 8
    return image.format == "PNG" and ";16" in image.tile[0].args


def _read_16_bit_png(path: Path) -> np.ndarray:
    pixels = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None:
        raise OSError("it is damaged")
    rgba_order = [2, 1, 0, 3]
    return pixels[..., rgba_order[: pixels.shape[2]]]


@contextmanager
def _open_tiff(path: Path) -> Iterator[Any]:
    import tifffile

    try:
        with tifffile.TiffFile(path) as tiff:
            yield tiff
    except tifffile.TiffFileError as error:
        raise OSError(str(error)) from error


def _read_with_tifffile(path: Path, page_index: int = 0) -> np.ndarray:
    """Read 16-bit color, 64-bit floats, and CVC-ClinicDB's RGB files tagged as grayscale."""
    with _open_tiff(path) as tiff:
        page = tiff.pages[page_index]
        check_image_size(page.imagewidth, page.imagelength, path)
        if (page.samplesperpixel, page.ndim) not in ((1, 2), (3, 3), (4, 3)):
            raise OSError("it is not a grayscale, RGB or RGBA image")
        # The photometric interpretations 1 and 2 are min-is-black and RGB.
        if page.tags.valueof("Orientation", 1) != 1 or page.photometric not in (1, 2):
            raise OSError("its TIFF orientation or color space is not supported: save it as PNG")
        pixels = page.asarray()
        return np.moveaxis(pixels, page.axes.index("S"), -1) if page.ndim == 3 else pixels
