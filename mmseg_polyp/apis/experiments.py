"""Train and test a list of configs, skip the finished runs, and compare the results."""

import fnmatch
import logging
import shutil
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from mmengine import Config

# Imported first, since it silences what mmseg prints on import.
from mmseg_polyp import plugin  # noqa: F401
from mmseg_polyp.checkpoint.loading import read_checkpoint
from mmseg_polyp.checkpoint.metadata import ModelMetadata
from mmseg_polyp.checkpoint.paths import find_latest_checkpoint
from mmseg_polyp.checkpoint.provenance import find_differences
from mmseg_polyp.checkpoint.resume import require_same_run
from mmseg_polyp.config.cfg_options import format_cfg_options
from mmseg_polyp.config.completion import complete_config
from mmseg_polyp.config.datasets import DataSummary, summarize_data
from mmseg_polyp.config.imports import import_modules
from mmseg_polyp.config.loading import load_config
from mmseg_polyp.config.lookup import find_config, list_bundled_configs
from mmseg_polyp.config.splits import restore_groups, select_fold
from mmseg_polyp.config.validation import translate_build_errors
from mmseg_polyp.data_index.cache import cache_data_index
from mmseg_polyp.errors import CheckpointError, ConfigError, PolypError
from mmseg_polyp.evaluation.comparison import Comparison, compare_runs
from mmseg_polyp.evaluation.result_files import (
    EXPERIMENT_MARKER_FILE_NAME,
    EXPERIMENT_TEST_DIRECTORY_NAME,
)
from mmseg_polyp.evaluation.results import RESULTS_FILE_NAME, read_results_provenance
from mmseg_polyp.fileio.outputs import lock_directory, write_text
from mmseg_polyp.visualization.comparison_report import write_comparison_report

from .train import prepare_training

logger = logging.getLogger("mmseg_polyp")


class ExperimentsOutput(NamedTuple):
    """The output of :func:`run_experiments`.

    Attributes:
        comparison: The comparison table, or None if no run has results of ``PolypMetric``.
        report_path: The HTML report, if there is a comparison.
        failed_runs: The directories of the failed runs, relative to ``work_dir``.
    """

    comparison: Comparison | None
    report_path: Path | None
    failed_runs: list[str]


@dataclass(frozen=True)
class ExperimentRun:
    """One combination of a config, a seed and a fold."""

    config_path: Path
    work_dir: Path
    cfg_options: dict[str, Any]
    data_root: str | Path | None
    fold: tuple[int, int] | None

    @property
    def test_directory(self) -> Path:
        return self.work_dir / EXPERIMENT_TEST_DIRECTORY_NAME

    @property
    def results_path(self) -> Path:
        return self.test_directory / RESULTS_FILE_NAME


def run_experiments(
    configs: Sequence[str | Path] | str | Path,
    work_dir: str | Path = "work_dirs/experiments",
    seeds: Sequence[int] | None = None,
    fold_count: int | None = None,
    cfg_options: Mapping[str, Any] | None = None,
    data_root: str | Path | None = None,
    amp: bool = False,
    imports: Sequence[str] = (),
    on_progress: Callable[[str], None] = logger.info,
) -> ExperimentsOutput:
    """Train and test each config in subprocesses. A repeated call resumes the unfinished runs.

    Args:
        configs: Paths, names of bundled configs, or patterns such as ``"pld_*"``.
        work_dir: Receives a directory for each run, and ``report.html``.
        seeds: Train once with each seed.
        fold_count: Cross-validate on this many folds of the training patients.
        cfg_options: Overrides for every config, as for :func:`load_config`.
        data_root: Replaces the ``data_root`` of every dataset.
        amp: Train in mixed precision.
        imports: Modules or ``.py`` files that register custom components.
        on_progress: Called with a message for each run that is skipped.

    Example:
        >>> from mmseg_polyp.apis import run_experiments
        >>> output = run_experiments(["*_r18_10e_*"], seeds=[0, 1], data_root="data/polyp")
        >>> assert not output.failed_runs
        >>> header, *rows = output.comparison.rows
    """
    work_dir = Path(work_dir)
    import_modules(imports)
    runs = []
    folds: list[tuple[int, int] | None] = [None]
    if fold_count:
        folds = [(fold, fold_count) for fold in range(1, fold_count + 1)]
    unique_seeds: list[int | None] = list(dict.fromkeys(seeds)) if seeds else [None]
    for path, seed, fold in product(_find_configs(configs), unique_seeds, folds):
        run_options = dict(cfg_options or {})
        name_parts = []
        if seed is not None:
            run_options["randomness.seed"] = seed
            name_parts.append(f"seed{seed}")
        if fold:
            name_parts.append(f"fold{fold[0]}of{fold[1]}")
        run_directory = work_dir / path.stem / "-".join(name_parts)
        runs.append(ExperimentRun(path, run_directory, run_options, data_root, fold))

    with lock_directory(work_dir):
        # Validate all runs first, so that an error does not follow hours of training.
        with cache_data_index(), translate_build_errors():
            for run in runs:
                _validate_run(run)
        failed_runs = []
        for run in runs:
            run_name = str(run.work_dir.relative_to(work_dir))
            if run.results_path.exists():
                on_progress(f"{run_name}: already finished")
            elif not _train_and_test(run, amp, imports):
                failed_runs.append(run_name)
        test_directories = [run.test_directory for run in runs if run.results_path.exists()]
        if not test_directories:
            return ExperimentsOutput(None, None, failed_runs)
        comparison = compare_runs(test_directories)
        write_comparison_report(work_dir / "report.html", comparison)
        return ExperimentsOutput(comparison, work_dir / "report.html", failed_runs)


def _find_configs(configs: Sequence[str | Path] | str | Path) -> list[Path]:
    if isinstance(configs, str | Path):
        configs = [configs]
    names: list[str] = []
    for pattern in map(str, configs):
        names += fnmatch.filter(list_bundled_configs(), pattern) or [pattern]
    paths = list(dict.fromkeys(find_config(name).resolve() for name in names))
    if len({path.stem for path in paths}) < len(paths):
        raise ConfigError(f"config names must be unique, got {[path.stem for path in paths]}")
    return paths


def _validate_run(run: ExperimentRun) -> None:
    """Validate the config and the data, and reject existing output of other settings or data."""
    latest_path = find_latest_checkpoint(run.work_dir)
    has_output = latest_path or run.test_directory.exists()
    if has_output and not (run.work_dir / EXPERIMENT_MARKER_FILE_NAME).exists():
        raise PolypError(
            f"{run.work_dir} holds a run that experiments did not create: change work_dir "
            "(--work-dir)"
        )
    cfg = load_config(run.config_path, run.cfg_options, run.data_root)
    checkpoint = read_checkpoint(latest_path) if latest_path else {}
    restore_groups(cfg, checkpoint)
    if run.fold:
        select_fold(cfg, fold=run.fold[0], fold_count=run.fold[1])
    cfg, provenance = prepare_training(cfg)
    if latest_path:
        try:
            require_same_run(
                cfg,
                provenance,
                checkpoint,
                latest_path,
                may_extend=False,
                compare_initial_weights=True,
            )
        except CheckpointError as error:
            raise CheckpointError(
                f"{run.work_dir} holds a run with other settings or data: {error}"
            ) from error
    complete_config(cfg, "test")
    test_data = summarize_data(cfg, "test")
    if run.results_path.exists():
        _require_same_test(run, cfg, test_data)


def _require_same_test(run: ExperimentRun, cfg: Config, test_data: DataSummary) -> None:
    stored = read_results_provenance(run.results_path)
    if stored is None:
        return
    differences = find_differences(
        stored.model_settings, ModelMetadata.from_config(cfg).get_settings()
    )
    # The normalization may be that of load_from.
    has_other_settings = any(
        not difference.key.endswith((".mean", ".std")) for difference in differences
    )
    if has_other_settings or stored.test_data_hash != test_data.data_hash:
        raise PolypError(
            f"{run.test_directory} was tested with other "
            f"{'settings' if has_other_settings else 'data'}: remove that directory to test "
            "again, or change work_dir (--work-dir)"
        )


def _train_and_test(run: ExperimentRun, amp: bool, imports: Sequence[str]) -> bool:
    """Return whether both succeed. Subprocesses isolate the memory, seeds and crashes of runs."""
    common_arguments: list[str | Path] = ["--work-dir", run.work_dir]
    common_arguments += [f"--import={name}" for name in imports]
    if run.data_root:
        common_arguments += ["--data-root", run.data_root]
    if run.fold:
        common_arguments += ["--fold", f"{run.fold[0]}/{run.fold[1]}"]
    if run.cfg_options:
        common_arguments += ["--cfg-options", *format_cfg_options(run.cfg_options)]
    train_arguments: list[str | Path] = ["train", run.config_path]
    if any(run.work_dir.glob("*.pth")):
        train_arguments.append("--resume")
    if amp:
        train_arguments.append("--amp")
    test_arguments: list[str | Path] = ["test", run.config_path, run.work_dir]
    test_arguments += ["--out", run.test_directory]

    write_text(
        run.work_dir / EXPERIMENT_MARKER_FILE_NAME,
        "mmseg-polyp experiments created this directory, and its test/.\n",
    )
    # An interrupted test leaves probability maps but no results. They are about to be rewritten.
    shutil.rmtree(run.test_directory, ignore_errors=True)
    for arguments in (train_arguments, test_arguments):
        command = [sys.executable, "-m", "mmseg_polyp", *arguments, *common_arguments]
        if subprocess.run(command).returncode != 0:
            return False
    return True
