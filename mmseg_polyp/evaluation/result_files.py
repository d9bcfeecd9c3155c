"""Resolution of the paths given to ``compare`` to results files."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from mmseg_polyp.errors import PolypError

from .provenance import ResultsProvenance
from .results import RESULTS_FILE_NAME, Results, list_secondary_results, read_results_file

logger = logging.getLogger("mmseg_polyp")

EXPERIMENT_MARKER_FILE_NAME = "experiment.txt"
EXPERIMENT_TEST_DIRECTORY_NAME = "test"


class ResultsFile(NamedTuple):
    """The content of a results file. Format 1 has no provenance."""

    results: Results
    provenance: ResultsProvenance | None


def expand_experiment_directories(paths: Sequence[Path]) -> list[Path]:
    """Replace each work directory or config directory of ``experiments`` by those of its tests."""
    expanded_paths = []
    for path in paths:
        marker_paths: list[Path] = []
        if path.is_dir() and not (path / RESULTS_FILE_NAME).exists():
            for parent_pattern in ("", "*/", "*/*/"):
                marker_paths += path.glob(parent_pattern + EXPERIMENT_MARKER_FILE_NAME)
        test_directories = []
        for marker_path in sorted(marker_paths):
            test_directory = marker_path.with_name(EXPERIMENT_TEST_DIRECTORY_NAME)
            if (test_directory / RESULTS_FILE_NAME).exists():
                test_directories.append(test_directory)
            else:
                logger.warning(f"{marker_path.parent} is unfinished, so it is not compared")
        expanded_paths += test_directories or [path]
    return expanded_paths


def read_selected_results(path: Path) -> ResultsFile:
    """Read the results file ``path``, or the results on the test split in the directory ``path``.

    A directory selects its ``results.json``, unless that file is missing or scores no test split.
    """
    other_paths = list_secondary_results(path) if path.is_dir() else []
    if not other_paths:
        return ResultsFile(*read_results_file(path))
    primary_path = path / RESULTS_FILE_NAME
    if primary_path.exists():
        candidates = _find_test_results(primary_path, other_paths)
    else:
        candidates = _find_sole_validation_results(other_paths)
    if len(candidates) != 1:
        raise PolypError(
            f"{path} has no single result of its latest checkpoint on the test split: name one of "
            f"its files, {_join_names(list(candidates) or other_paths)}"
        )
    [(selected_path, selected)] = candidates.items()
    unselected_paths = [
        other for other in (primary_path, *other_paths) if other != selected_path and other.exists()
    ]
    if unselected_paths:
        logger.warning(f"comparing {selected_path}, and not {_join_names(unselected_paths)}")
    return selected


def _find_test_results(primary_path: Path, other_paths: Sequence[Path]) -> dict[Path, ResultsFile]:
    """Return the primary file, unless only other files of its weights score the test split."""
    primary = ResultsFile(*read_results_file(primary_path))
    candidates = {}
    if primary.provenance and not _has_test_split(primary):
        for path in other_paths:
            other = ResultsFile(*read_results_file(path))
            weights_hash = other.provenance and other.provenance.weights_hash
            if _has_test_split(other) and weights_hash == primary.provenance.weights_hash:
                candidates[path] = other
    return candidates or {primary_path: primary}


def _find_sole_validation_results(paths: Sequence[Path]) -> dict[Path, ResultsFile]:
    """Secondary results of any other split may be those of an earlier checkpoint."""
    if len(paths) > 1:
        return {}
    results_file = ResultsFile(*read_results_file(paths[0]))
    splits = {result.split for result in results_file.results.values()}
    return {paths[0]: results_file} if splits <= {"train", "val"} else {}


def _has_test_split(results_file: ResultsFile) -> bool:
    # Format 2 stores no split, but a subset that has no name of its own is named after it.
    return any((result.split or name) == "test" for name, result in results_file.results.items())


def _join_names(paths: Sequence[Path]) -> str:
    return ", ".join(path.name for path in paths)
