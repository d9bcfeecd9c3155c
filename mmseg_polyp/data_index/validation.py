"""Validation and hashing that are cheap enough to run before every training or test run."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from mmseg_polyp.errors import DatasetError, PolypError
from mmseg_polyp.fileio.directories import list_images
from mmseg_polyp.fileio.images import read_image_header
from mmseg_polyp.fileio.masks import read_mask
from mmseg_polyp.utils.concurrency import track_progress
from mmseg_polyp.utils.hashing import hash_sample

from .cache import cache_result
from .layouts.sun_seg import MISSING_IMAGES_HINT, get_frame_sort_key
from .records import WEAK_POSITIVE, FrameRecord, group_by_clip, group_by_subset

MASK_SAMPLE_COUNT = 32
EXIF_UPRIGHT = 1
# EXIF orientations from this value on swap the width and the height.
EXIF_FIRST_TRANSPOSED = 5
MISSING_MASK_HINT = (
    "If it is unlabelled or polyp-free, state that in the manifest that mmseg-polyp data list "
    "writes"
)
ROTATION_TAG_HINT = "Save the image without the tag, in the orientation in which it was annotated"


class FrameHashes(NamedTuple):
    """Hashes of one frame, which do not depend on the directory that contains it.

    Attributes:
        image: Identifies the image file.
        frame: Identifies the image file together with its mask, clip and name.
    """

    image: str
    frame: str


def find_missing_file(frame: FrameRecord) -> str | None:
    """Return an error message if indexing found no mask or no image for ``frame``."""
    if frame.error:
        return f"{frame.error}. {MISSING_MASK_HINT}"
    if not frame.image_path:
        return f"{frame.mask} has no image"
    return None


def find_misalignment(frame: FrameRecord) -> str | None:
    """Return an error message if the file headers show that the mask may not match the image."""
    return _compare_headers(frame.image_path, frame.mask_path)


def validate_frames(frames: Sequence[FrameRecord]) -> None:
    """Check the file headers of all ``frames``, and decode a sample of their masks.

    Raises:
        DatasetError: With the first missing, unreadable or mismatched file, and the error count.
    """
    if not any(frame.image_path for frame in frames):
        raise DatasetError(
            f"{Path(frames[0].mask).parent} has masks but no images ({MISSING_IMAGES_HINT})"
        )
    errors = []
    # An unsupported mask encoding affects many files, so a sample reveals it.
    sample_stride = max(1, len(frames) // MASK_SAMPLE_COUNT)
    for index, frame in enumerate(track_progress(frames, "checking headers")):
        try:
            message = find_missing_file(frame) or find_misalignment(frame)
            if message:
                errors.append(message)
            elif index % sample_stride == 0 and frame.mask_path:
                _require_decodable_mask(frame.mask_path)
        except PolypError as error:
            errors.append(str(error))
    if len(errors) > 1:
        raise DatasetError(f"{errors[0]} (and {len(errors) - 1} more: run mmseg-polyp data check)")
    if errors:
        raise DatasetError(errors[0])


def require_scorable(frames: Sequence[FrameRecord]) -> None:
    """Raise ``DatasetError`` if the ``sun-seg`` protocol would score no frame of a clip subset."""
    for (_, subset), subset_frames in group_by_subset(frames).items():
        if not subset_frames[0].clip:
            continue
        clips = group_by_clip(subset_frames)
        if not any(frame.mask for clip_frames in clips for frame in clip_frames[1:-1]):
            raise DatasetError(
                f"no clip of {subset} has a mask between its first and last frame, which are not "
                "scored. Label such a frame, or clear the manifest's clip column to score the "
                "frames as still images"
            )


def hash_frames(frames: Sequence[FrameRecord]) -> list[FrameHashes]:
    """Hash each frame. Masks are read in full; of an image, only its size and one block."""
    hashes = []
    for frame in track_progress(frames, "reading masks"):
        name = f"{frame.name}:{WEAK_POSITIVE}" if frame.is_weak_positive else frame.name
        hashes.append(
            _hash_frame(frame.image_path, frame.mask_path, frame.clip, name, bool(frame.mask))
        )
    return hashes


@cache_result
def _compare_headers(image_path: str, mask_path: Path | None) -> str | None:
    image_header = read_image_header(Path(image_path))
    if not mask_path or mask_path.is_dir():
        return None
    mask_header = read_image_header(mask_path)
    image_width, image_height = image_header.size
    is_only_image_rotated = (
        image_header.orientation != EXIF_UPRIGHT and mask_header.orientation == EXIF_UPRIGHT
    )
    tag_message = f"{image_path} has a rotation tag that its mask lacks"
    if mask_header.size != image_header.size:
        mask_width, mask_height = mask_header.size
        message = (
            f"{mask_path} is {mask_width} x {mask_height}, "
            f"but its image is {image_width} x {image_height}"
        )
        if is_only_image_rotated:
            message += f": {tag_message}. {ROTATION_TAG_HINT}"
        return message
    # A 90-degree rotation of a non-square image changes its size, so equal sizes prove that the
    # mask was drawn on the rotated image.
    is_size_changed = (
        image_header.orientation >= EXIF_FIRST_TRANSPOSED and image_width != image_height
    )
    if is_only_image_rotated and not is_size_changed:
        return f"{tag_message}, so the mask's orientation is ambiguous. {ROTATION_TAG_HINT}"
    return None


@cache_result
def _require_decodable_mask(mask_path: Path) -> None:
    read_mask(mask_path)


@cache_result
def _hash_frame(
    image_path: str, mask_path: Path | None, clip: str, name: str, is_labeled: bool
) -> FrameHashes:
    if mask_path is None:
        mask_paths = []
    elif mask_path.is_dir():
        mask_paths = list_images(mask_path, sort_key=get_frame_sort_key)
    else:
        mask_paths = [mask_path]
    image_hash, frame_hash = hash_sample(Path(image_path), mask_paths, clip, name, is_labeled)
    return FrameHashes(image_hash, frame_hash)
