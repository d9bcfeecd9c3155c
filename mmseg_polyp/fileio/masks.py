"""Read image files as binary masks or probability maps.

A mask has one foreground color on a black background. Any other file is ambiguous, and is rejected
with a message that lists its values.
"""

import io
from functools import reduce
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, PngImagePlugin

from mmseg_polyp.errors import DatasetError

from .directories import list_images
from .images import convert_to_uint8, count_pages, read_pixels, read_text_chunks
from .mask_png import encode_mask

IMPORT_HINT = (
    "Select the polyp values with: mmseg-polyp data import DIR --labels VALUE... --out NEW"
)
JPEG_SUFFIXES = (".jpg", ".jpeg", ".jfif")
JPEG_NOISE_LEVEL = 48  # JPEG changes the intensity of a uniform area by less than this.
# A value that fills this kernel is a label, and not part of an antialiased edge.
PATCH_KERNEL = np.ones((5, 5), np.uint8)
# The PNG text with which an import confirms that a polyp really covers the border of the image.
BORDER_FOREGROUND_KEY = "foreground_covers_border"
MAX_INSPECTED_SIBLING_COUNT = 16
# The bits of a hue code, which records the bright channels of a pixel.
RED_BIT, GREEN_BIT, BLUE_BIT = 1, 2, 4


def read_mask(path: Path) -> np.ndarray:
    """Read (H, W) uint8 labels of 0 and 1. For a directory, return the union of its masks.

    Raises:
        DatasetError: If the foreground is ambiguous.
    """
    if path.is_dir():
        masks = [read_mask(mask_path) for mask_path in list_images(path)]
        if len({mask.shape for mask in masks}) != 1:
            raise DatasetError(f"{path} must contain one or more masks, all of the same size")
        return np.maximum.reduce(masks)
    page_count = count_pages(path)
    if page_count > 1:
        raise DatasetError(f"{path}: a mask must have 1 page, got {page_count}")
    return _binarize_mask(flatten_alpha(read_pixels(path)), path)


def read_probability_map(path: Path) -> np.ndarray:
    """Read a saved prediction as (H, W) uint8, where 255 is probability 1."""
    pixels = flatten_alpha(read_pixels(path))
    if pixels.ndim == 3:
        return _binarize_mask(pixels, path) * np.uint8(255)
    if pixels.dtype.kind == "f":
        low, high = pixels.min(), pixels.max()
        is_unit_range = low > -0.25 and high < 1.25
        is_byte_range = low >= 0 and 128 < high <= 255
        if not (is_unit_range or is_byte_range):
            raise DatasetError(
                f"{path}: expected probabilities, got values in [{low:g}, {high:g}]. "
                "If they are logits, apply the sigmoid before saving"
            )
    elif pixels.dtype.kind in "iu" and pixels.dtype != np.uint8 and pixels.max() > 255:
        # A low maximum means low probabilities, so the bit depth is not inferred from it.
        return np.rint(pixels / 257).clip(0, 255).astype(np.uint8)
    return convert_to_uint8(pixels, path)


def flatten_alpha(pixels: np.ndarray) -> np.ndarray:
    """Composite (H, W[, C]) ``pixels`` on black. Return (H, W) if gray, and else (H, W, 3)."""
    if pixels.ndim == 2:
        return pixels
    red, green, blue, *extra_channels = cv2.split(np.ascontiguousarray(pixels))
    if extra_channels:
        alpha = extra_channels[0]
        if alpha.min() < alpha.max():
            # Image editors save a shape of any color, including black, on a transparent layer.
            if not pixels[alpha > 0, :3].any() and alpha.min() == 0:
                return alpha
            scale = 1 / (255 if pixels.dtype == np.uint8 else 65535)
            red, green, blue = (
                cv2.multiply(channel, alpha, scale=scale) for channel in (red, green, blue)
            )
        elif not alpha.any() and (pixels == pixels[0, 0]).all():
            return alpha
    is_gray = np.array_equal(red, green) and np.array_equal(red, blue)
    return red if is_gray else cv2.merge([red, green, blue])


def has_inverted_background(mask: np.ndarray) -> bool:
    """Return whether an (H, W) mask covers 3 corners and most of the border, but not all pixels."""
    corners = mask[[0, 0, -1, -1], [0, -1, 0, -1]]
    if corners.sum() < 3 or mask.all():
        return False
    border = np.concatenate([mask[0], mask[-1], mask[:, 0], mask[:, -1]])
    return bool(border.mean() > 0.5)


def encode_label_mask(mask: np.ndarray) -> bytes:
    """Encode an (H, W) boolean mask as a PNG that ``read_mask`` never rejects as inverted."""
    if not has_inverted_background(mask):
        return encode_mask(mask)
    text_chunks = PngImagePlugin.PngInfo()
    text_chunks.add_text(BORDER_FOREGROUND_KEY, "true")
    buffer = io.BytesIO()
    Image.fromarray(mask * np.uint8(255)).save(buffer, "PNG", pnginfo=text_chunks)
    return buffer.getvalue()


def find_most_common_values(pixels: np.ndarray, count: int = 6) -> list[str]:
    """Return the ``count`` most frequent values of (H, W[, 3]), as ``128`` or ``128,0,0``."""
    stride = max(1, min(pixels.shape[:2]) // 256)
    sample = np.atleast_3d(pixels[::stride, ::stride])
    values, areas = np.unique(sample.reshape(-1, sample.shape[2]), axis=0, return_counts=True)
    most_common = values[np.sort(np.argsort(-areas, kind="stable")[:count])]
    return [",".join(f"{channel:g}" for channel in value) for value in most_common]


def _binarize_mask(pixels: np.ndarray, path: Path) -> np.ndarray:
    """Convert (H, W[, 3]) ``pixels`` to (H, W) labels of 0 and 1, or raise ``DatasetError``."""
    scaled = convert_to_uint8(pixels, path)
    if pixels.dtype.kind != "f" and pixels.ndim == 2 and scaled is not pixels:
        # Scaling to 8 bits maps a small label to 0 if there is also a large one.
        lost_pixels = ((pixels > 0) & (scaled == 0)).view(np.uint8)
        if _has_uniform_patch(lost_pixels, low=1, high=1):
            raise _create_ambiguity_error(path, pixels, "multiple labels")
    gray = scaled if scaled.ndim == 2 else reduce(cv2.max, cv2.split(np.ascontiguousarray(scaled)))
    is_jpeg = path.suffix.lower() in JPEG_SUFFIXES
    max_value = int(gray.max())
    if is_jpeg and (max_value in (1, 2) or 16 < max_value <= JPEG_NOISE_LEVEL):
        raise DatasetError(
            f"{path}: the maximum value {max_value} is within JPEG noise: save it as PNG"
        )
    threshold = _find_threshold(gray, is_jpeg)
    if threshold is None:
        raise _create_ambiguity_error(path, pixels, "multiple labels")
    mask = gray > threshold
    is_colored = scaled.ndim == 3 and mask.any()
    if is_colored and (mask.all() or _has_multiple_colors(scaled, mask, is_jpeg)):
        raise _create_ambiguity_error(path, pixels, "multiple colors, or no black background")
    if has_inverted_background(mask) and not _is_border_foreground_confirmed(path, max_value):
        raise _create_ambiguity_error(path, pixels, "the background appears to be the high value")
    return mask.view(np.uint8)


def _is_border_foreground_confirmed(path: Path, max_value: int) -> bool:
    """Return whether a mask that looks inverted is known not to be."""
    # ISIC's lesions may fill the image.
    if path.name.startswith("ISIC_") or BORDER_FOREGROUND_KEY in read_text_chunks(path):
        return True
    # Version 0.2's import wrote such a mask with the value 1, and all others with 255.
    siblings = islice(path.parent.glob("*.png"), MAX_INSPECTED_SIBLING_COUNT)
    return max_value == 1 and any(_is_ordinary_mask(read_pixels(sibling)) for sibling in siblings)


def _is_ordinary_mask(pixels: np.ndarray) -> bool:
    is_binary = pixels.ndim == 2 and np.array_equal(np.unique(pixels), [0, 255])
    return is_binary and not has_inverted_background(pixels > 0)


def _create_ambiguity_error(path: Path, pixels: np.ndarray, reason: str) -> DatasetError:
    separator = "; " if pixels.ndim == 3 else ", "
    values = separator.join(find_most_common_values(pixels))
    return DatasetError(f"{path} contains the values {values}: {reason}. {IMPORT_HINT}")


def _find_threshold(gray: np.ndarray, is_jpeg: bool) -> int | None:
    """Return the value above which a pixel is foreground, or None if there are multiple labels."""
    values = np.flatnonzero(cv2.calcHist([gray], [0], None, [256], [0, 256])).tolist()
    max_value = values[-1]
    if is_jpeg and max_value <= JPEG_NOISE_LEVEL:
        return max_value
    if not is_jpeg and values in ([0], [0, max_value]):
        return 0
    if max_value > 128 and values in ([max_value], [128, max_value]):
        return 128
    # A few values, or values that count up from 1, are labels. Others may be noise: ClinicDB's
    # masks have an artifact at about 11, and a JPEG saved as PNG has values near its maximum.
    is_label_map = len(values) <= 3 or (values[1] <= 2 and len(values) <= 16)
    has_ringing = len(values) > 8 and max_value - values[-2] < 4
    is_noisy = is_jpeg or not is_label_map or has_ringing
    noise_level = JPEG_NOISE_LEVEL if is_noisy else 0
    is_too_dark = not is_jpeg and max_value <= (2 * JPEG_NOISE_LEVEL if is_noisy else 128)
    if is_too_dark or _has_uniform_patch(gray, noise_level + 1, max_value - noise_level - 1):
        return None
    return 128 if max_value > 192 else max_value // 2


def _has_uniform_patch(gray: np.ndarray, low: int, high: int) -> bool:
    """Return whether a single value in [``low``, ``high``] fills ``PATCH_KERNEL`` anywhere."""
    in_range = cv2.erode(cv2.inRange(gray, low, high), PATCH_KERNEL, borderValue=0)
    if low > high or not in_range.any():
        return False
    gradient = cv2.morphologyEx(gray, cv2.MORPH_GRADIENT, PATCH_KERNEL)
    return bool((gradient[in_range > 0] == 0).any())


def _has_multiple_colors(pixels: np.ndarray, mask: np.ndarray, is_jpeg: bool) -> bool:
    """Return whether the foreground has several colors. BKAI's red and green are both polyp."""
    red, green, blue = np.moveaxis((pixels > pixels.max() // 2).view(np.uint8), 2, 0)
    hue_codes = red * RED_BIT + green * GREEN_BIT + blue * BLUE_BIT
    areas = np.bincount(hue_codes[mask], minlength=8)
    hues = {hue for hue in range(1, 8) if areas[hue]}
    if is_jpeg:
        # JPEG adds color fringes, so a color counts only if it fills a patch.
        hues = {hue for hue in hues if _has_uniform_patch(hue_codes, low=hue, high=hue)}
    if len(hues) > 1:
        return hues != {RED_BIT, GREEN_BIT} or pixels.max() < 224
    interior = cv2.erode(mask.view(np.uint8), PATCH_KERNEL) > 0
    tolerance = 2 * JPEG_NOISE_LEVEL if is_jpeg else JPEG_NOISE_LEVEL
    return bool(interior.any() and np.ptp(pixels[interior], axis=0).max() > tolerance)
