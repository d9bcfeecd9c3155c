"""The figure of Dice against false alarms, over the operating points of a calibration."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .figures import FIGURE_STYLE, save_figure

if TYPE_CHECKING:
    from mmseg_polyp.evaluation.calibration import TradeOff

PANEL_INCHES = (3.6, 3.0)
X_RANGE_IN_LIMITS = 8  # The horizontal axis ends at this multiple of the limit, at most.


@rc_context(FIGURE_STYLE)
def write_calibration_figure(path: Path, trade_offs: Sequence[TradeOff]) -> None:
    """Write a ``.png`` or ``.pdf`` file with one panel for each of ``trade_offs``."""
    width, height = PANEL_INCHES
    figure = Figure(figsize=(width * len(trade_offs), height), layout="constrained")
    for index, trade_off in enumerate(trade_offs):
        _draw_trade_off(figure.add_subplot(1, len(trade_offs), index + 1), trade_off)
    save_figure(figure, path)


def _draw_trade_off(axes: Axes, trade_off: TradeOff) -> None:
    order = np.argsort(trade_off.values)
    values, dice = trade_off.values[order], trade_off.dice[order]
    best_dice = np.maximum.accumulate(dice)
    axes.plot(values, dice, ".", color="0.8", markersize=2, label="operating points")
    axes.step(values, best_dice, where="post", label="best at any threshold")
    axes.axvline(trade_off.limit, color="tab:red", linestyle="--", linewidth=1, label="limit")
    axes.plot(*trade_off.selected, "o", color="tab:orange", label="selected")
    # The strictest rules find almost nothing, and would compress the relevant range.
    bottom = max(min(trade_off.selected[1] - 0.1, best_dice[-1] - 0.2), 0)
    axes.set_ylim(bottom, best_dice[-1] + 0.02)
    if 0 < X_RANGE_IN_LIMITS * trade_off.limit < values[-1]:
        axes.set_xlim(-0.2 * trade_off.limit, X_RANGE_IN_LIMITS * trade_off.limit)
    axes.set(title=trade_off.input_type, xlabel=trade_off.metric, ylabel="dice (estimated)")
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right")
