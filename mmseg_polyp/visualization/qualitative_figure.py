"""A figure with a row for each frame: its image, its ground truth, and each method's errors."""

import logging
import textwrap
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from mmseg_polyp.errors import PolypError
from mmseg_polyp.evaluation.comparison import Comparison
from mmseg_polyp.evaluation.frame_selection import (
    SelectedFrame,
    find_most_different_frames,
    find_named_frames,
)

from . import drawing
from .figures import FIGURE_STYLE, require_new_figure_path, save_figure
from .frame_images import ERROR_MAP_LEGEND, read_pred_mask, read_tissue_and_mask

logger = logging.getLogger("mmseg_polyp")

DEFAULT_FRAME_COUNT = 5
MAX_FRAME_COUNT = 50
IMAGE_SIZE = 512
PANEL_INCHES = 1.3
LABEL_WIDTH = 20

# An (H, W, 3) image, or None if the method did not score the frame, and its caption.
Panel = tuple[np.ndarray | None, str]


def write_qualitative_figure(
    path: Path,
    comparison: Comparison,
    frame_names: Sequence[str] = (),
    frame_count: int | None = None,
) -> None:
    """Write the figure, and log the names of its frames. A method is shown by its first run.

    Args:
        path: A new ``.png`` or ``.pdf`` file.
        comparison: Its runs must have saved their predictions.
        frame_names: The frames to show; see :func:`find_named_frames`.
        frame_count: Without ``frame_names``, show this many frames on which methods differ most.
            Defaults to 5.
    """
    require_new_figure_path(path)
    frame_count = len(frame_names) or frame_count or DEFAULT_FRAME_COUNT
    if not 1 <= frame_count <= MAX_FRAME_COUNT:
        raise PolypError(f"a figure has 1 to {MAX_FRAME_COUNT} frames, got {frame_count}")
    if frame_names:
        frames = find_named_frames(comparison, frame_names)
    else:
        frames = find_most_different_frames(comparison, frame_count)
    panel_rows = [_render_panels(comparison, frame) for frame in frames]
    titles = ["Image", "Ground truth", *map(comparison.get_method_label, comparison.methods)]
    row_labels = [comparison.get_display_name(frame.subset_name) for frame in frames]
    save_figure(_draw_figure(panel_rows, titles, row_labels), path)
    logger.info(f"the rows of {path} are {' '.join(frame.name for frame in frames)}")


def _render_panels(comparison: Comparison, frame: SelectedFrame) -> list[Panel]:
    results = frame.results.values()
    source = next((result for result in results if result.image_path), next(iter(results)))
    image, gt_mask = read_tissue_and_mask(source, IMAGE_SIZE)
    panels: list[Panel] = [(image, ""), (drawing.draw_error_map(image, gt_mask, gt_mask), "")]
    for method in comparison.methods:
        result = frame.results.get(method.name)
        if result is None:
            panels.append((None, "not tested"))
            continue
        try:
            pred_mask = read_pred_mask(result, gt_mask.shape)
        except PolypError as error:
            raise PolypError(f"cannot draw {method.name}: {error}") from error
        caption = f"Dice {result.values['dice']:.2f}" if result.has_polyp else ""
        panels.append((drawing.draw_error_map(image, pred_mask, gt_mask), caption))

    # Crop the black screen around the tissue and the masks.
    content = np.any([pixels.any(2) for pixels, _ in panels if pixels is not None], axis=0)
    x, y, width, height = cv2.boundingRect(content.view(np.uint8))
    region = np.s_[y : y + height, x : x + width] if width else np.s_[:]
    return [(None if pixels is None else pixels[region], caption) for pixels, caption in panels]


@rc_context(FIGURE_STYLE)
def _draw_figure(
    panel_rows: Sequence[Sequence[Panel]], titles: Sequence[str], row_labels: Sequence[str]
) -> Figure:
    images = [image for (image, _), *_ in panel_rows if image is not None]
    heights = [image.shape[0] / image.shape[1] for image in images]
    figure = Figure(figsize=(len(titles) * PANEL_INCHES, sum(heights) * PANEL_INCHES))
    grid_options = dict(left=0, right=1, bottom=0, top=1, wspace=0.02, hspace=0.02)
    axes_grid = figure.subplots(
        len(panel_rows), len(titles), squeeze=False, height_ratios=heights, gridspec_kw=grid_options
    )
    for axes_row, panels, row_label in zip(axes_grid, panel_rows, row_labels, strict=True):
        axes_row[0].set_ylabel(textwrap.fill(row_label, LABEL_WIDTH))
        for axes, (pixels, caption) in zip(axes_row, panels, strict=True):
            axes.set(xticks=[], yticks=[], frame_on=False)
            if pixels is not None:
                axes.imshow(pixels)
            background = dict(facecolor="black", edgecolor="none", pad=1)
            axes.text(0.03, 0.04, caption, transform=axes.transAxes, color="white", bbox=background)
    for axes, title in zip(axes_grid[0], titles, strict=True):
        axes.set_title(textwrap.fill(title, LABEL_WIDTH))
    handles = [
        Patch(color=tuple(np.divide(color, 255)), label=label)
        for label, color in ERROR_MAP_LEGEND.items()
    ]
    figure.legend(
        handles=handles, loc="upper center", bbox_to_anchor=(0.5, 0), ncols=3, frameon=False
    )
    return figure
