"""FROC curves: the sensitivity for polyps against the false events per minute."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from mmseg_polyp.errors import PolypError
from mmseg_polyp.evaluation.events import FrocCurve

from .figures import FIGURE_STYLE, get_method_color, save_figure

if TYPE_CHECKING:
    from mmseg_polyp.evaluation.comparison import Comparison

PANEL_INCHES = (3.4, 2.8)
MAX_COLUMN_COUNT = 2


class FrocPanel(NamedTuple):
    """The curves of one plot, by label. The curves of a label are runs of one method."""

    title: str
    curves: Mapping[str, Sequence[FrocCurve]]


def write_froc_figure(path: Path, curves: Mapping[str, FrocCurve], min_duration: float) -> None:
    """Plot ``curves``, by label, in a ``.png`` or ``.pdf`` file.

    Args:
        path: Replaced if it exists.
        curves: The curve of each subset or model.
        min_duration: The seconds that events must last, for the title.
    """
    panel = FrocPanel(_describe_durations([min_duration]), {k: [v] for k, v in curves.items()})
    save_figure(draw_froc_panels([panel], list(curves)), path)


def draw_comparison_froc(comparison: Comparison) -> Figure:
    """Draw a plot for each subset that has curves, with a line for each run."""
    panels = []
    for subset_name in comparison.subset_names:
        curves, min_durations = {}, []
        for method in comparison.get_methods(subset_name):
            result = method.results[subset_name]
            run_curves = [run.froc for run in result.run_results if run.froc]
            if run_curves:
                curves[comparison.get_method_label(method)] = run_curves
                min_durations.append(result.min_duration)
        if curves:
            name = comparison.get_display_name(subset_name)
            panels.append(FrocPanel(f"{name}\n{_describe_durations(min_durations)}", curves))
    if not panels:
        raise PolypError(f"there is no FROC curve. {comparison.explain_missing_events()}")
    return draw_froc_panels(panels, list(map(comparison.get_method_label, comparison.methods)))


@rc_context(FIGURE_STYLE)
def draw_froc_panels(panels: Sequence[FrocPanel], labels: Sequence[str]) -> Figure:
    """Draw ``panels`` in a grid. The index of a label in ``labels`` determines its color."""
    column_count = min(len(panels), MAX_COLUMN_COUNT)
    row_count = -(-len(panels) // column_count)
    figure_size = column_count * PANEL_INCHES[0], row_count * PANEL_INCHES[1]
    figure = Figure(figsize=figure_size, layout="constrained")
    colors = {label: get_method_color(index) for index, label in enumerate(labels)}
    for index, panel in enumerate(panels):
        _draw_panel(figure.add_subplot(row_count, column_count, index + 1), panel, colors)
    drawn_labels = [label for label in labels if any(label in panel.curves for panel in panels)]
    handles = [Line2D([], [], color=colors[label]) for label in drawn_labels]
    handles.append(Line2D([], [], color="gray", marker="o", markersize=4, linestyle=""))
    figure.legend(
        handles,
        [*drawn_labels, "operating point"],
        loc="outside lower center",
        ncols=2 * column_count,
        frameon=False,
    )
    return figure


def _draw_panel(axes: Axes, panel: FrocPanel, colors: Mapping[str, str]) -> None:
    for label, curves in panel.curves.items():
        for curve in curves:
            # The first point has the lowest confidence, which is the model's own threshold.
            axes.plot(
                np.append(curve.false_events_per_minute, 0),
                np.append(curve.polyp_sensitivity, 0),
                color=colors[label],
                drawstyle="steps-pre",
                linewidth=1.2,
                alpha=0.8,
                marker="o",
                markersize=4,
                markevery=[0],
                clip_on=False,
            )
    axes.set(title=panel.title, xlabel="False events per minute", ylabel="Polyp sensitivity")
    axes.set(xlim=(0, max(axes.get_xlim()[1], 1)), ylim=(0, 1.02))
    axes.grid(alpha=0.3)


def _describe_durations(min_durations: Sequence[float]) -> str:
    seconds = " or ".join(f"{value:g}" for value in dict.fromkeys(min_durations))
    return f"Events of at least {seconds} s"
