"""A self-contained HTML report with the comparison tables, Dice over time and the worst frames."""

import base64
import io
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import jinja2
import numpy as np

from mmseg_polyp.errors import PolypError
from mmseg_polyp.evaluation.comparison import Comparison
from mmseg_polyp.evaluation.frame_table import FrameResult
from mmseg_polyp.evaluation.pooling import PooledResult, compute_frame_dice
from mmseg_polyp.evaluation.protocols import SubsetResult
from mmseg_polyp.evaluation.tables import BoldText
from mmseg_polyp.fileio.images import encode_image
from mmseg_polyp.fileio.outputs import require_replaceable, write_text
from mmseg_polyp.utils.concurrency import map_in_threads

from . import drawing
from .figures import encode_figure, get_method_color
from .frame_images import ERROR_MAP_LEGEND, read_pred_mask, read_tissue_and_mask

# The first bytes of a report. A file that starts with them may be overwritten.
REPORT_SIGNATURE = b"<!doctype html><!-- mmseg_polyp report -->"
TEMPLATE_PATH = Path(__file__).parent / "templates" / "comparison_report.html"
WORST_FRAME_COUNT = 6
THUMBNAIL_SIZE = 320
# Up to this frame index the reference slots are being filled, which is not a DMR update.
LAST_WARMUP_FRAME_INDEX = 2
# The plot area of a timeline in the template's SVG, whose y axis points down.
PLOT_LEFT, PLOT_WIDTH, PLOT_BOTTOM, PLOT_HEIGHT = 22, 294, 106, 100


class DiceTimeline(NamedTuple):
    """The chart of one clip in one run, in the coordinates of the SVG.

    Attributes:
        color: The color of the run's method.
        frame_count: The number of frames in the clip.
        points: The ``points`` attribute of a polyline of each frame's Dice.
        reference_updates: The x coordinates at which DMR replaced a reference frame.
    """

    color: str
    frame_count: int
    points: str
    reference_updates: list[int]


class FrameEntry(NamedTuple):
    """A frame, its Dice, and its error map as a base64 JPEG if its files are available."""

    frame: FrameResult
    dice: float
    error_image: str | None


class SubsetSection(NamedTuple):
    """The section of the report for one subset.

    Attributes:
        name: The display name of the subset.
        timelines: The chart of each run, by clip name.
        worst_frames: The frames with the lowest Dice in each method's first seed, by its label.
    """

    name: str
    timelines: dict[str, list[DiceTimeline]]
    worst_frames: dict[str, list[FrameEntry]]


def write_comparison_report(path: Path, comparison: Comparison) -> None:
    """Write the report for ``comparison`` to ``path``. Only an earlier report is overwritten."""
    require_replaceable(path, REPORT_SIGNATURE)
    colors = {
        comparison.get_method_label(method): get_method_color(index)
        for index, method in enumerate(comparison.methods)
    }
    sections = []
    for subset_name in comparison.subset_names:
        section = SubsetSection(comparison.get_display_name(subset_name), defaultdict(list), {})
        for method in comparison.get_methods(subset_name):
            label, result = comparison.get_method_label(method), method.results[subset_name]
            section.worst_frames[label] = _select_worst_frames(result)
            for run_result in result.run_results:
                for clip, timeline in _build_timelines(run_result, colors[label]):
                    section.timelines[clip].append(timeline)
        sections.append(section)
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.tests["bold"] = lambda cell: isinstance(cell, BoldText)
    html = environment.from_string(TEMPLATE_PATH.read_text(encoding="utf-8")).render(
        details_table=comparison.details_table,
        events_table=comparison.events_table,
        froc_image=_render_froc_image(comparison) if comparison.has_froc_curves else None,
        sections=sections,
        colors=colors,
        legend=ERROR_MAP_LEGEND,
    )
    write_text(path, REPORT_SIGNATURE.decode() + html)


def _build_timelines(result: SubsetResult, color: str) -> Iterator[tuple[str, DiceTimeline]]:
    y_coordinates = np.rint(PLOT_BOTTOM - PLOT_HEIGHT * compute_frame_dice(result.columns))
    stop = 0
    for clip, frames in groupby(result.columns["clip"]):
        frame_count = len(list(frames))
        start, stop = stop, stop + frame_count
        if not clip:
            continue
        x_coordinates = np.rint(PLOT_LEFT + np.linspace(0, PLOT_WIDTH, frame_count)).astype(int)
        points = np.column_stack([x_coordinates, y_coordinates[start:stop].astype(int)])
        update_indices = _find_reference_updates(result.columns["references"][start:stop])
        points_text = " ".join(map(str, points.ravel().tolist()))
        updates = x_coordinates[update_indices].tolist()
        yield clip, DiceTimeline(color, frame_count, points_text, updates)


def _find_reference_updates(references: Sequence[list[int] | None]) -> list[int]:
    return [
        index
        for index in range(LAST_WARMUP_FRAME_INDEX + 1, len(references))
        if references[index] != references[index - 1]
    ]


def _select_worst_frames(result: PooledResult) -> list[FrameEntry]:
    dice = result.compute_frame_dice()
    indices = np.argsort(dice, kind="stable")[:WORST_FRAME_COUNT]
    frames = [result.get_frame(index) for index in indices]
    error_images = map_in_threads(_render_error_image, frames)
    return list(map(FrameEntry, frames, dice[indices], error_images, strict=True))


def _render_error_image(frame: FrameResult) -> str | None:
    """Render the error map of ``frame`` as a base64 JPEG, or None if a file is unavailable."""
    if not frame.prediction_path:
        return None
    try:
        image, gt_mask = read_tissue_and_mask(frame, THUMBNAIL_SIZE)
        pred_mask = read_pred_mask(frame, gt_mask.shape)
    except PolypError:
        return None
    error_map = drawing.draw_error_map(image, pred_mask, gt_mask)
    return base64.b64encode(encode_image(error_map, ".jpg")).decode()


def _render_froc_image(comparison: Comparison) -> str:
    """Render the FROC curves as a base64 PNG. Only this imports Matplotlib."""
    from .froc_figure import draw_comparison_froc

    buffer = io.BytesIO()
    encode_figure(draw_comparison_froc(comparison), buffer, "png", dpi=130)
    return base64.b64encode(buffer.getvalue()).decode()
