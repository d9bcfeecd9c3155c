"""Grouping of runs into methods. A method is a set of runs that differ only in seed or fold."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from mmseg_polyp.errors import PolypError

from .pooling import PooledResult
from .provenance import ModelCost, ResultsProvenance
from .result_files import expand_experiment_directories, read_selected_results
from .results import RESULTS_FILE_NAME, Results

# The provenance fields that are equal for all runs of a method.
METHOD_FIELDS = ("config_name", "training_config_hash", "options")


class RunResults(NamedTuple):
    """The content of one results file.

    Attributes:
        name: The part of the path that distinguishes this run from the other compared runs.
        results: The result of each subset.
        provenance: None for a file of format 1.
    """

    name: str
    results: Results
    provenance: ResultsProvenance | None


@dataclass
class Method:
    """The runs of one method.

    Attributes:
        name: The name of its config or, for a single run, of that run.
        runs: Its runs, in the order of the paths.
        results: The pooled result of each subset that any run was tested on.
    """

    name: str
    runs: Sequence[RunResults]
    results: dict[str, PooledResult]

    @property
    def has_data_leak(self) -> bool:
        """Whether any run was trained on some of its test frames."""
        return any(run.provenance and run.provenance.leaked_frame_count for run in self.runs)

    def list_costs(self) -> list[ModelCost]:
        """List the costs of the runs that store them."""
        return [run.provenance.cost for run in self.runs if run.provenance and run.provenance.cost]


def read_runs(paths: Sequence[Path]) -> list[RunResults]:
    """Read results files, directories with a ``results.json``, or those of ``experiments``."""
    paths = expand_experiment_directories(list(map(Path, paths)))
    return [
        RunResults(name, *read_selected_results(path))
        for name, path in zip(_derive_run_names(paths), paths, strict=True)
    ]


def build_methods(runs: Sequence[RunResults]) -> list[Method]:
    """Group ``runs`` with :func:`group_runs_by_method`, and pool the results of each group."""
    methods = []
    for name, method_runs in group_runs_by_method(runs).items():
        results = {}
        for subset_name in dict.fromkeys(key for run in method_runs for key in run.results):
            tested_runs = [run for run in method_runs if subset_name in run.results]
            results[subset_name] = PooledResult(
                run_results=[run.results[subset_name] for run in tested_runs],
                seeds=[run.provenance and run.provenance.seed for run in tested_runs],
                is_cross_validated=any(
                    run.provenance and run.provenance.fold for run in tested_runs
                ),
            )
        methods.append(Method(name, method_runs, results))
    return methods


def group_runs_by_method(runs: Sequence[RunResults]) -> dict[str, list[RunResults]]:
    """Group the ``runs`` that are replicates of one training config with equal test options.

    Returns:
        The runs of each method. A group is named after its config. Every other run is a method of
        its own and keeps its name.
    """
    candidate_groups: list[list[RunResults]] = []
    for run in runs:
        for group in candidate_groups:
            if _is_same_method(group[0].provenance, run.provenance):
                group.append(run)
                break
        else:
            candidate_groups.append([run])

    methods: dict[str, list[RunResults]] = {}
    for group in candidate_groups:
        provenances = [run.provenance for run in group if run.provenance]
        if len(group) > 1 and _are_replicates(group):
            name = str(provenances[0].config_name)
            if name in methods or any(run.name == name for run in runs):
                name = f"{name} ({group[0].name}, ...)"
            methods[name] = group
        else:
            methods |= {run.name: [run] for run in group}
    return methods


def _is_same_method(first: ResultsProvenance | None, second: ResultsProvenance | None) -> bool:
    if first is None or second is None or not first.training_config_hash:
        return False
    return not first.diff(second, METHOD_FIELDS)


def _are_replicates(runs: Sequence[RunResults]) -> bool:
    """Return whether the runs of each fold used the same data, and no result occurs twice.

    One model may have several results files, for different subsets.
    """
    result_keys = []
    # Each set must have one element.
    hashes: dict[tuple, set[str | None]] = defaultdict(set)
    for run in runs:
        assert run.provenance
        seed, fold = run.provenance.seed, run.provenance.fold
        hashes["training data", fold].add(run.provenance.training_data_hash)
        hashes["weights", seed, fold].add(run.provenance.weights_hash)
        for subset_name in run.results:
            hashes["test data", fold, subset_name].add(run.provenance.test_data_hash)
            result_keys.append((seed, fold, subset_name))
    is_consistent = all(len(values) == 1 for values in hashes.values())
    return is_consistent and len(set(result_keys)) == len(result_keys)


def _derive_run_names(paths: Sequence[Path]) -> list[str]:
    """Name each run by its path without the prefix and the suffix that all ``paths`` share."""
    path_parts: list[tuple[str, ...]] = []
    for path in paths:
        resolved_path = path.resolve()
        if resolved_path.name == RESULTS_FILE_NAME:
            resolved_path = resolved_path.parent
        if resolved_path.parts in path_parts:
            raise PolypError(f"the run {path} was given twice")
        path_parts.append(resolved_path.parts)
    # Both counts exclude one part, so that no name is empty.
    prefix_length = _count_common_parts([parts[:-1] for parts in path_parts])
    suffix_length = _count_common_parts([parts[:prefix_length:-1] for parts in path_parts])
    return ["/".join(parts[prefix_length : len(parts) - suffix_length]) for parts in path_parts]


def _count_common_parts(path_parts: Sequence[Sequence[str]]) -> int:
    """Count the leading parts that are equal in all paths."""
    count = 0
    for parts in zip(*path_parts, strict=False):
        if len(set(parts)) > 1:
            break
        count += 1
    return count
