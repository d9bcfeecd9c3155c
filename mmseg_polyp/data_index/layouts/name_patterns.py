"""Patterns for directory names. Use them with ``fullmatch``."""

import re

from . import etis, isic, polypgen, sun_seg

# The groups `suffix` and `prefix` pair images_C1 with masks_C1, and train_images with train_masks.
IMAGE_DIRECTORY_PATTERN = re.compile(
    rf"(?:img_dir|images?|imgs?|frames?|original|JPEGImages|{etis.IMAGE_DIRECTORY})"
    r"(?:_(?P<suffix>\w+))?"
    rf"|(?:{isic.IMAGE_DIRECTORY_PREFIX_REGEX})?(?P<prefix>\w+?)_(?:images|imgs|Input)",
    re.IGNORECASE,
)
MASK_DIRECTORY_PATTERN = re.compile(
    r"(?:masks?|gts?|ground[ _-]?truth|labels?|annotations?|ann_dir|SegmentationClass)"
    r"(?:_(?P<suffix>\w+))?"
    rf"|(?:{isic.MASK_DIRECTORY_PREFIX_REGEX})?(?P<prefix>\w+?)_(?:masks|labels|GroundTruth)",
    re.IGNORECASE,
)
# train_gt contains the masks of its sibling train.
SIBLING_MASK_DIRECTORY_PATTERN = re.compile(
    r"(?P<sibling>.+)[_-](?:gt|masks?|labels?)", re.IGNORECASE
)
SPLIT_WORD_PATTERNS = {
    "train": re.compile(r"train(ing)?(data)?(set)?"),
    "val": re.compile(r"val(id|idation)?(data)?(set)?"),
    "test": re.compile(r"test(ing)?(data)?(set)?"),
}
PATIENT_PATTERN = re.compile(r"(patient|subject|pat|p)[ _-]?\d+|patient[ _-].+", re.IGNORECASE)
CLIP_PATTERN = re.compile(r"(case|clip|seq|sequence|vid|video)[ _-]?\d.*", re.IGNORECASE)
# The clip names that may equally denote a directory of one patient's still images.
CASE_PATTERN = re.compile(r"case[ _-]?\d+", re.IGNORECASE)
# As in SUN-SEG and DAVIS, the subdirectories of these directories are clips.
CLIP_CONTAINER_PATTERN = re.compile(
    rf"{sun_seg.IMAGE_DIRECTORY}|{sun_seg.MASK_DIRECTORY}|JPEGImages"
)
POLYP_FREE_PATTERN = re.compile(
    rf"polyp[ _-]?free|no[ _-]?polyps?|negatives?|{polypgen.POLYP_FREE_DIRECTORY_REGEX}",
    re.IGNORECASE,
)
# These datasets are scored as still images, although several were extracted from videos.
PUBLISHED_STILLS_PATTERN = re.compile(
    r"(kvasir|cvc|clinicdb|colondb|etis|bkai|isic|endoscene)(\d+|[ _-].*)?"
    rf"|{polypgen.STILLS_DIRECTORY_REGEX}",
    re.IGNORECASE,
)


def parse_split(name: str) -> str:
    """Return the split that a word of ``name`` states, as in ``TestHardDataset`` or ``polyp_val2``.

    The result is empty if ``name`` states no split, or several.
    """
    words = [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]
    splits = [
        split
        for split, pattern in SPLIT_WORD_PATTERNS.items()
        if any(map(pattern.fullmatch, words))
    ]
    return splits[0] if len(splits) == 1 else ""
