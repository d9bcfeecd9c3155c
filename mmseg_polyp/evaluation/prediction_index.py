"""Lookup of the saved prediction for each frame of a dataset."""

import os
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path

from mmseg_polyp.data_index.layouts.pranet import TEST_DIRECTORY
from mmseg_polyp.data_index.records import FrameRecord, get_stem
from mmseg_polyp.fileio.directories import index_by_stem, list_images

# The subdirectories that `test` and `predict` write.
PROBABILITY_DIRECTORY_NAME = "probabilities"
MASK_DIRECTORY_NAME = "masks"


class PredictionIndex:
    """Finds predictions in the layouts that ``test``, ``predict`` and other programs write.

    Args:
        directory: The directory of predictions. If it has a ``probabilities`` subdirectory, or else
            a ``masks`` subdirectory, that one is searched.
        ground_truth_path: The dataset directory, manifest or directory of masks.
        is_single_subset: Whether the dataset has only one subset, whose directory is then optional.

    Attributes:
        probability_root: The ``probabilities`` directory that contains the predictions, if it has a
            sibling ``masks`` directory, as in the output of ``test`` and ``predict``. Else None.
    """

    def __init__(self, directory: Path, ground_truth_path: Path, is_single_subset: bool):
        self.directory = _select_prediction_directory(directory)
        self.is_single_subset = is_single_subset
        data_root = ground_truth_path.parent if ground_truth_path.is_file() else ground_truth_path
        # Symbolic links are not resolved, because the paths in frame records are not.
        self.data_root = Path(os.path.abspath(data_root))  # noqa: PTH100
        self._resolved_directory = self.directory.resolve()
        self.probability_root = _find_probability_root(self._resolved_directory)
        self._listing_cache: dict[str, dict[str, Path]] = {}
        self._candidate_cache: dict[tuple, list[str]] = {}

    def find_prediction(self, frame: FrameRecord) -> Path | None:
        """Return the path of the prediction for ``frame``, or None if there is none."""
        name_prefix, _, stem = frame.name.rpartition("/")
        source_directories = tuple(
            path.rpartition(os.sep)[0] for path in (frame.image_path, frame.mask) if path
        )
        cache_key = frame.subset, frame.clip, name_prefix, source_directories
        if cache_key not in self._candidate_cache:
            self._candidate_cache[cache_key] = list(
                self._iter_candidate_directories(frame, name_prefix, source_directories)
            )
        candidate_stems = unicodedata.normalize("NFC", stem), get_stem(frame.mask)
        for subdirectory in self._candidate_cache[cache_key]:
            paths_by_stem = self._list_predictions(subdirectory)
            for candidate_stem in candidate_stems:
                if candidate_stem in paths_by_stem:
                    return paths_by_stem[candidate_stem]
        return None

    def get_expected_path(self, frame: FrameRecord) -> Path:
        """Return the conventional path of the prediction for ``frame``, for error messages."""
        directory = self.directory / frame.subset
        if self.is_single_subset and not directory.is_dir():
            directory = self.directory
        return directory / frame.clip / f"{frame.name}.png"

    def get_pred_mask_path(self, prediction_path: Path) -> Path:
        """Return the path of the binary mask saved with a map under ``probability_root``."""
        assert self.probability_root
        resolved_path = self._resolved_directory / prediction_path.relative_to(self.directory)
        mask_root = self.probability_root.with_name(MASK_DIRECTORY_NAME)
        return mask_root / resolved_path.relative_to(self.probability_root)

    def _iter_candidate_directories(
        self, frame: FrameRecord, name_prefix: str, source_directories: Sequence[str]
    ) -> Iterator[str]:
        """Yield the subdirectories that may contain the prediction, in order of priority."""
        path_in_subset = Path(frame.clip, name_prefix)
        for parent_name in ("", self.data_root.name, TEST_DIRECTORY):
            yield str(Path(parent_name, frame.subset, path_in_subset))
        for source_directory in map(Path, source_directories):
            if source_directory.is_relative_to(self.data_root):
                relative_path = source_directory.relative_to(self.data_root)
                yield str(relative_path)
                # Other programs mirror the dataset without its image and mask directories.
                if not frame.clip and len(relative_path.parts) > 1:
                    yield str(relative_path.parent)
        if self.is_single_subset:
            yield str(path_in_subset)
        if frame.clip == frame.subset:
            yield name_prefix

    def _list_predictions(self, subdirectory: str) -> dict[str, Path]:
        if subdirectory not in self._listing_cache:
            directory = self.directory / subdirectory
            image_paths = list_images(directory) if directory.is_dir() else []
            self._listing_cache[subdirectory] = index_by_stem(image_paths)
        return self._listing_cache[subdirectory]


def _select_prediction_directory(directory: Path) -> Path:
    for name in (PROBABILITY_DIRECTORY_NAME, MASK_DIRECTORY_NAME):
        if (directory / name).is_dir():
            return directory / name
    return directory


def _find_probability_root(directory: Path) -> Path | None:
    for candidate in (directory, *directory.parents):
        is_probability_directory = candidate.name == PROBABILITY_DIRECTORY_NAME
        if is_probability_directory and candidate.with_name(MASK_DIRECTORY_NAME).is_dir():
            return candidate
    return None
