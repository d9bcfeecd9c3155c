"""Pair images with masks by file name, never by file order."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable

from mmseg_polyp.errors import DatasetError
from mmseg_polyp.fileio.directories import IMAGE_SUFFIXES

from ..directory_tree import DirectoryNode
from ..records import POLYP_FREE, UNLABELLED, FrameRecord, get_stem
from . import colondb, etis, isic, sun_seg

MASK_SUFFIX_REGEX = r"[_-](?:masks?|gt|labels?|seg|segmentation)"
IMAGE_SUFFIX_REGEX = "|".join(map(re.escape, sorted(IMAGE_SUFFIXES)))
MASK_SUFFIX_PATTERN = re.compile(f"{MASK_SUFFIX_REGEX}$", re.IGNORECASE)
MASK_STEM_PATTERN = re.compile(f".+{MASK_SUFFIX_REGEX}", re.IGNORECASE)
# What a mask's stem may add to its image's stem, as in p7, 7_mask and 7.jpg.
MASK_AFFIX_PATTERN = re.compile(
    rf"{etis.MASK_PREFIX_REGEX}|(?:{MASK_SUFFIX_REGEX}|{IMAGE_SUFFIX_REGEX})$", re.IGNORECASE
)
# Files that are neither images nor masks.
AUXILIARY_STEM_PATTERN = re.compile(f"{isic.SUPERPIXEL_STEM_REGEX}|{colondb.CONTOUR_STEM_REGEX}")


def pair_directories(
    image_directory: DirectoryNode | None, mask_directory: DirectoryNode | None
) -> list[FrameRecord]:
    """Pair the files directly in two directories, either of which may be missing."""
    image_paths = image_directory.list_image_paths() if image_directory else []
    mask_paths = mask_directory.list_image_paths() if mask_directory else []
    frames = pair_files(image_paths, mask_paths)
    if mask_directory and len(mask_directory.file_names) > len(mask_paths):
        _report_unsupported_masks(frames, mask_directory)
    return frames


def pair_flat_directory(directory: DirectoryNode) -> list[FrameRecord]:
    """Pair the files of a directory with both images and masks. Return no frames for any other."""
    has_mask_suffixes = any(
        MASK_STEM_PATTERN.fullmatch(get_stem(name)) for name in directory.image_names
    )
    mask_pattern = MASK_STEM_PATTERN if has_mask_suffixes else colondb.MASK_STEM_PATTERN
    image_paths = []
    mask_paths = []
    for name in directory.image_names:
        if mask_pattern.fullmatch(get_stem(name)):
            mask_paths.append(directory / name)
        else:
            image_paths.append(directory / name)
    if not image_paths or not mask_paths:
        return []
    frames = pair_files(image_paths, mask_paths)
    has_pair = any(frame.image_path and frame.mask_path for frame in frames)
    return frames if has_pair else []


def pair_files(image_paths: Iterable[str], mask_paths: Iterable[str]) -> list[FrameRecord]:
    """Return a record for each pair and for each unpaired file, in temporal order.

    Equal stems are paired first. The remaining files are paired ignoring case and
    ``MASK_AFFIX_PATTERN``, where that is unambiguous.
    """
    images = _index_by_stem(image_paths)
    unpaired_masks = _index_by_stem(mask_paths)
    paired_masks = {
        stem: unpaired_masks.pop(stem) for stem in images.keys() & unpaired_masks.keys()
    }
    image_stems_by_key = defaultdict(list)
    for stem in images.keys() - paired_masks.keys():
        image_stems_by_key[_normalize_stem(stem)].append(stem)
    mask_stems_by_key = defaultdict(list)
    for stem in unpaired_masks:
        mask_stems_by_key[_normalize_stem(MASK_AFFIX_PATTERN.sub("", stem))].append(stem)
    for key in image_stems_by_key.keys() & mask_stems_by_key.keys():
        image_stems, mask_stems = image_stems_by_key[key], mask_stems_by_key[key]
        if len(image_stems) == len(mask_stems) == 1:
            paired_masks[image_stems[0]] = unpaired_masks.pop(mask_stems[0])

    frames = []
    for stem, image_path in images.items():
        if stem in paired_masks:
            frames.append(FrameRecord(image_path, paired_masks[stem], name=stem))
        elif sun_seg.is_polyp_free_frame(stem):
            frames.append(FrameRecord(image_path, POLYP_FREE, name=stem))
        else:
            error = f"{image_path} has no mask"
            frames.append(FrameRecord(image_path, UNLABELLED, name=stem, error=error))
    for stem, mask_path in unpaired_masks.items():
        frames.append(FrameRecord("", mask_path, name=MASK_SUFFIX_PATTERN.sub("", stem)))
    return sorted(frames, key=lambda frame: sun_seg.get_frame_sort_key(frame.name))


def _report_unsupported_masks(frames: Iterable[FrameRecord], mask_directory: DirectoryNode) -> None:
    """Extend the error of each frame whose mask exists, but not in an image format."""
    other_names = set(mask_directory.file_names) - set(mask_directory.image_names)
    names_by_key = {_normalize_stem(get_stem(name)): name for name in other_names}
    for frame in frames:
        if not frame.error:
            continue
        name = names_by_key.get(_normalize_stem(frame.name))
        if name:
            frame.error += f": {mask_directory / name} is not an image file, so save it as PNG"


def _normalize_stem(stem: str) -> str:
    # PolypGen pairs 00489_.jpg with 00489_mask.jpg.
    return stem.casefold().rstrip("_")


def _index_by_stem(paths: Iterable[str]) -> dict[str, str]:
    paths_by_stem: dict[str, str] = {}
    for path in paths:
        # macOS and Windows encode accented characters with different code points.
        stem = unicodedata.normalize("NFC", get_stem(path))
        if AUXILIARY_STEM_PATTERN.fullmatch(stem):
            continue
        if paths_by_stem.setdefault(stem, path) != path:
            raise DatasetError(
                f"{paths_by_stem[stem]} and {path} have the same stem: keep only one"
            )
    return paths_by_stem
