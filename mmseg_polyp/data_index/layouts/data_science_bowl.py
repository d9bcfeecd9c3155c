"""2018 Data Science Bowl: ``<id>/images/<id>.png``, and one mask per nucleus in ``<id>/masks/``."""

from ..directory_tree import DirectoryNode
from ..records import UNLABELLED, FrameRecord, get_stem

PUBLISHED_COUNTS = {"stage1_train": {670: "whole"}}


def list_frames(directory: DirectoryNode) -> list[FrameRecord]:
    """Return one frame per subdirectory, or no frames unless every one has this layout."""
    frames = []
    for sample_id, sample_directory in directory.children.items():
        image_directory = sample_directory.children.get("images")
        mask_directory = sample_directory.children.get("masks")
        if not image_directory or list(map(get_stem, image_directory.image_names)) != [sample_id]:
            return []
        [image_path] = image_directory.list_image_paths()
        if mask_directory:
            frames.append(FrameRecord(image_path, mask_directory.path))
        else:
            frames.append(FrameRecord(image_path, UNLABELLED, error=f"{image_path} has no mask"))
    return frames
