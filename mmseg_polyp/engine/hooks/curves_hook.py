"""Plots of a run's losses and validation scores."""

import json
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mmengine.dist import master_only
from mmengine.hooks import Hook
from mmengine.runner import Runner
from mmseg.registry import HOOKS

from .val_loss_hook import VAL_LOSS_KEY

LOG_FILE_NAME = "curves.jsonl"
PLOT_FILE_NAME = "curves.png"
# Approximate counts for a whole run.
LOSS_POINT_COUNT = 200
PLOT_UPDATE_COUNT = 10


@HOOKS.register_module()
class CurvesHook(Hook):
    """Plot the training losses, the validation loss and the validation Dice scores.

    The plot is ``curves.png`` in ``work_dir``. Its data is appended to ``curves.jsonl``, one
    ``[iteration, {name: value}]`` record to a line, so that a resumed run continues the curves.
    """

    priority = "LOWEST"

    def __init__(self) -> None:
        self._pending_losses: dict[str, list[float]] = defaultdict(list)

    @master_only
    def before_train(self, runner: Runner) -> None:
        """Truncate the log, unless the run is resumed."""
        if runner.iter == 0:
            Path(runner.work_dir, LOG_FILE_NAME).write_text("")

    def after_train_iter(
        self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None
    ) -> None:
        """Periodically log the mean of each loss since the previous record."""
        for name, value in outputs.items():
            if "loss" in name:
                self._pending_losses[name].append(value.item())
        if self.every_n_train_iters(runner, max(1, runner.max_iters // LOSS_POINT_COUNT)):
            mean_losses = {
                name: sum(values) / len(values) for name, values in self._pending_losses.items()
            }
            _append_record(runner.work_dir, runner.iter + 1, mean_losses)
            self._pending_losses.clear()

    def after_val_epoch(self, runner: Runner, metrics: dict | None = None) -> None:
        """Log the validation metrics that are plotted, and update the plot."""
        values = {name: value for name, value in (metrics or {}).items() if _is_plotted(name)}
        _append_record(runner.work_dir, runner.iter, values)
        _plot_curves(runner.work_dir, runner.iter)

    def after_train_epoch(self, runner: Runner) -> None:
        """Periodically update the plot."""
        if self.every_n_epochs(runner, max(1, runner.max_epochs // PLOT_UPDATE_COUNT)):
            _plot_curves(runner.work_dir, runner.iter)

    def after_train(self, runner: Runner) -> None:
        """Write the final plot."""
        _plot_curves(runner.work_dir, runner.iter)


def _is_plotted(metric_name: str) -> bool:
    """Select the validation loss, ``mDice``, and each subset's ``dice`` and ``mean_dice``."""
    if metric_name == VAL_LOSS_KEY:
        return True
    is_mean_over_subsets = metric_name.startswith(("dice", "mean_dice"))
    is_dice = metric_name.lower().endswith("dice") and "max_" not in metric_name
    return is_dice and not is_mean_over_subsets


@master_only
def _append_record(work_dir: str, iteration: int, values: Mapping[str, float]) -> None:
    with Path(work_dir, LOG_FILE_NAME).open("a") as log_file:
        # The newline comes first, to terminate a line that a killed run left incomplete.
        log_file.write(f"\n{json.dumps([iteration, values], default=float)}")


def _read_curves(work_dir: str) -> dict[str, dict[int, float]]:
    """Map each curve's name to its values by iteration."""
    log_path = Path(work_dir, LOG_FILE_NAME)
    curves: dict[str, dict[int, float]] = defaultdict(dict)
    if not log_path.exists():
        return curves
    for line in log_path.read_text().splitlines():
        # A killed run can leave an incomplete line.
        if line.endswith("}]"):
            iteration, values = json.loads(line)
            for name, value in values.items():
                # A resumed run repeats iterations, and its values replace the earlier ones.
                curves[name][iteration] = value
    return curves


@master_only
def _plot_curves(work_dir: str, last_iteration: int) -> None:
    # matplotlib is slow to import, and only training needs it.
    from matplotlib.figure import Figure

    curves = _read_curves(work_dir)
    names_by_title = {"loss": [name for name in curves if "loss" in name]}
    score_names = [name for name in curves if "loss" not in name]
    if score_names:
        names_by_title["validation"] = score_names
    subplot_count = len(names_by_title)
    figure = Figure(figsize=(6 * subplot_count, 4), layout="constrained")
    for index, (title, names) in enumerate(names_by_title.items(), start=1):
        axes = figure.add_subplot(1, subplot_count, index, title=title, xlabel="iteration")
        for name in names:
            iterations = sorted(step for step in curves[name] if step <= last_iteration)
            values = [curves[name][iteration] for iteration in iterations]
            line_style = "o--" if name == VAL_LOSS_KEY else ".-"
            axes.plot(iterations, values, line_style, label=name.replace("$", r"\$"))
        axes.grid(alpha=0.3)
        if names:
            axes.legend()
    figure.savefig(Path(work_dir, PLOT_FILE_NAME))
