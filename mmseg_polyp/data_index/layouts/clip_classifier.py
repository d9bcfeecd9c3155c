"""Classify a directory of images as a clip or as independent still images."""

from collections import Counter
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from mmseg_polyp.errors import DatasetError, PolypError
from mmseg_polyp.fileio.images import read_image

from ..directory_tree import DirectoryNode
from ..records import FrameRecord
from ..similarity import (
    SIMILAR_THRESHOLD,
    UNRELATED_THRESHOLD,
    compute_similarity,
    create_gray_thumbnail,
    crop_to_tissue,
)
from . import pranet, sun_seg
from .hints import format_list_command
from .name_patterns import (
    CASE_PATTERN,
    CLIP_CONTAINER_PATTERN,
    CLIP_PATTERN,
    IMAGE_DIRECTORY_PATTERN,
    PUBLISHED_STILLS_PATTERN,
    parse_split,
)
from .path_context import PathContext

SAMPLED_PAIR_COUNT = 8
MIN_VERIFIED_IMAGE_COUNT = 4
MAX_VERIFIED_DIRECTORIES_PER_SUBSET = 200
MAX_INSPECTED_TRAINING_ENTRIES = 64


class ClipClassifier:
    """Classifies directories by name and, where the name is ambiguous, by image similarity.

    In a dataset, the result determines the evaluation protocol, so image content never decides:
    it can only contradict the layout, which is an error. For a prediction input, content decides.

    Args:
        directory_type: ``"clips"`` or ``"stills"``, for directories whose layout states neither.
    """

    def __init__(self, directory_type: str = ""):
        self.directory_type = directory_type
        self._verified_counts: Counter[tuple[str, ...]] = Counter()

    def is_dataset_clip(
        self,
        frames: Sequence[FrameRecord],
        directory: DirectoryNode,
        context: PathContext,
        is_clip_expected: bool,
        is_in_clip_container: bool = False,
    ) -> bool:
        """Return whether the ``frames`` of a dataset directory are a clip.

        Args:
            frames: At least one frame, in temporal order.
            directory: The directory whose name would be the clip name.
            context: The context of ``directory``.
            is_clip_expected: The result if the name is ambiguous.
            is_in_clip_container: Whether ``directory`` is in a directory such as ``Frame``.

        Raises:
            DatasetError: If the name is ambiguous, and the images contradict ``is_clip_expected``.
        """
        if sun_seg.is_frame_name(frames[0].name):
            return True
        if context.parts and context.split and parse_split(directory.name) == context.split:
            return False
        is_clip = self._classify_by_name(directory.name, is_in_clip_container)
        if is_clip is not None:
            return is_clip
        if not context.parts:
            return False
        subset_parts = context.parts[:-1]
        self._verified_counts[subset_parts] += 1
        if self._verified_counts[subset_parts] <= MAX_VERIFIED_DIRECTORIES_PER_SUBSET:
            _verify_classification(frames, directory, is_clip_expected)
        return is_clip_expected

    def is_input_clip(self, image_paths: Sequence[Path]) -> bool:
        """Return whether two or more images of one directory, in temporal order, are a clip.

        The name takes precedence, because the frames of a clip may be too far apart to be similar.
        """
        directory = image_paths[0].absolute().parent
        is_in_clip_container = bool(CLIP_CONTAINER_PATTERN.fullmatch(directory.parent.name))
        if IMAGE_DIRECTORY_PATTERN.fullmatch(directory.name):
            directory = directory.parent
        is_clip = self._classify_by_name(directory.name, is_in_clip_container, is_case_clip=False)
        if is_clip is not None:
            return is_clip
        return _has_continuous_tissue(image_paths)

    def _classify_by_name(
        self, name: str, is_in_clip_container: bool, is_case_clip: bool = True
    ) -> bool | None:
        """Return whether directory ``name`` denotes a clip, or None if it is ambiguous."""
        if is_in_clip_container:
            return True
        if PUBLISHED_STILLS_PATTERN.fullmatch(name):
            return False
        if self.directory_type:
            return self.directory_type == "clips"
        if CLIP_PATTERN.fullmatch(name) and (is_case_clip or not CASE_PATTERN.fullmatch(name)):
            return True
        return None


def is_clip_container(directory: Path, context: PathContext) -> bool:
    """Return whether ``directory`` is like ``Frame``, or is a split directory inside one."""
    if context.split and parse_split(directory.name):
        directory = directory.parent
    return bool(CLIP_CONTAINER_PATTERN.fullmatch(directory.name))


def is_clip_location(directory: DirectoryNode) -> bool:
    """Return whether ``directory/{images,masks}`` is expected to be a clip, rather than a subset.

    It is if ``directory`` is numbered, or if the dataset's ``TrainDataset`` consists of such
    directories. Ancestors of the root count, so that part of a dataset is indexed like the whole.
    """
    if directory.name.isdigit():
        return True
    ancestors = Path(directory.path).parents[:2]
    split_directory = next((path for path in ancestors if parse_split(path.name)), None)
    if not split_directory:
        return False
    train_directory = split_directory.with_name(pranet.TRAIN_DIRECTORY)
    if not train_directory.is_dir():
        return False
    entries = islice(train_directory.iterdir(), MAX_INSPECTED_TRAINING_ENTRIES)
    children = [path for path in entries if path.is_dir()]
    if any(IMAGE_DIRECTORY_PATTERN.fullmatch(child.name) for child in children):
        return False
    return any(
        (child / "images").is_dir() and not PUBLISHED_STILLS_PATTERN.fullmatch(child.name)
        for child in children
    )


def _verify_classification(
    frames: Sequence[FrameRecord], directory: DirectoryNode, is_clip_expected: bool
) -> None:
    image_paths = [frame.image_path for frame in frames if frame.image_path]
    if is_clip_expected and not image_paths:
        evidence = "are missing"
    else:
        is_continuous = _estimate_continuity(image_paths, is_clip_expected)
        if is_continuous is None or is_continuous == is_clip_expected:
            return
        evidence = "look like one video" if is_continuous else "look unrelated"
    raise DatasetError(
        f"{directory.path} may be a clip or a set of still images: its name is ambiguous, and its "
        f"images {evidence}. Write a manifest with: "
        f"{format_list_command('--folders clips (or stills)')}, and use that as the dataset"
    )


def _estimate_continuity(image_paths: Sequence[str], expected: bool) -> bool | None:
    """Return whether adjacent images are similar, or None if a sample is inconclusive.

    If the middle pair clearly gives the ``expected`` result, no other pair is read.
    """
    if len(image_paths) < MIN_VERIFIED_IMAGE_COUNT:
        return None
    try:
        if _classify_pairs(image_paths, [len(image_paths) // 2]) == expected:
            return expected
        return _classify_pairs(image_paths, _sample_pair_indices(len(image_paths)))
    except PolypError:
        return None


def _classify_pairs(image_paths: Sequence[str], pair_indices: Sequence[int]) -> bool | None:
    """Return True if most pairs are similar, False if most are unrelated, and otherwise None."""
    similarities = []
    for index in pair_indices:
        first, second = map(create_gray_thumbnail, _read_pair(image_paths, index))
        if (first != second).any():
            similarities.append(compute_similarity(first, second))
    if not similarities:
        return None
    lower_quartile, upper_quartile = np.percentile(similarities, [25, 75])
    if lower_quartile > SIMILAR_THRESHOLD:
        return True
    if upper_quartile < UNRELATED_THRESHOLD:
        return False
    return None


def _has_continuous_tissue(image_paths: Sequence[Path]) -> bool:
    """Return whether most sampled pairs of adjacent images show related tissue."""
    similarities = []
    for index in _sample_pair_indices(len(image_paths)):
        try:
            first, second = _read_pair(image_paths, index)
            if first.shape != second.shape:
                return False
            similarities.append(
                compute_similarity(
                    _create_tissue_thumbnail(first), _create_tissue_thumbnail(second)
                )
            )
        except PolypError:
            # Clip.iter_frames reports the unreadable file.
            continue
    return bool(similarities) and float(np.median(similarities)) > UNRELATED_THRESHOLD


def _create_tissue_thumbnail(image: np.ndarray) -> np.ndarray:
    return create_gray_thumbnail(crop_to_tissue(image))


def _sample_pair_indices(image_count: int) -> list[int]:
    """Return the first index of each of up to ``SAMPLED_PAIR_COUNT`` evenly spaced pairs."""
    return np.unique(np.linspace(0, image_count - 2, SAMPLED_PAIR_COUNT).astype(int)).tolist()


def _read_pair(image_paths: Sequence[str | Path], index: int) -> tuple[np.ndarray, np.ndarray]:
    return read_image(Path(image_paths[index])), read_image(Path(image_paths[index + 1]))
