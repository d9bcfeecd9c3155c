"""The HTML report of ``predict``: one page that opens offline."""

import errno
from base64 import b64encode
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import quote

import jinja2

from mmseg_polyp.data_index.sources import Clip
from mmseg_polyp.fileio.outputs import write_atomically
from mmseg_polyp.fileio.text_files import read_text

if TYPE_CHECKING:
    from mmseg_polyp.inference.appearances import (
        Appearance,
        AppearanceLog,
        ClipSummary,
        FramePosition,
    )

TEMPLATE_PATH = Path(__file__).parent / "templates" / "prediction_report.html"
MIN_BAR_PERCENT = 0.6  # The width of a bar that is still visible and clickable.


class TimelineBar(NamedTuple):
    """The position of an appearance on a timeline. ``left`` and ``width`` are percentages."""

    row_index: int
    left: float
    width: float


def write_prediction_report(
    appearance_log: AppearanceLog, model_description: str, path: Path
) -> None:
    """Write the report. It embeds its thumbnails, and links to the overlays by relative paths.

    If the file system rejects a file of that size, the report is written without thumbnails.

    Args:
        appearance_log: The findings, after ``update_thumbnails``.
        model_description: The text that identifies the model.
        path: The HTML file, in the output directory of the overlays.
    """
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters.update(
        format_position=_format_position,
        format_time=_format_time,
        format_count=format_count,
        format_source=_format_source,
        encode_base64=lambda content: b64encode(content).decode(),
        quote_path=lambda relative_path: quote(relative_path, errors="surrogateescape"),
        layout_timeline=layout_timeline,
        get_timeline_length=_get_timeline_length,
    )
    template = environment.from_string(read_text(TEMPLATE_PATH))
    context = dict(appearance_log=appearance_log, model_description=model_description)
    try:
        _write_chunks(path, template.generate(context, embed_thumbnails=True))
    except OSError as error:
        if error.errno not in (errno.EFBIG, errno.ENOSPC, errno.EDQUOT):
            raise
        _write_chunks(path, template.generate(context, embed_thumbnails=False))


def layout_timeline(
    appearances: Sequence[Appearance], clip_summary: ClipSummary
) -> list[TimelineBar]:
    """Put each of ``appearances``, which are sorted by start, in the first row that has space."""
    scale = 100 / _get_timeline_length(clip_summary)
    bars = []
    row_ends: list[float] = []
    for appearance in appearances:
        start = appearance.first_frame.timeline_position
        width = max(scale * (_get_end_position(appearance.last_frame) - start), MIN_BAR_PERCENT)
        left = min(scale * (start - clip_summary.first_frame.timeline_position), 100 - width)
        free_rows = (index for index, row_end in enumerate(row_ends) if row_end <= left)
        row_index = next(free_rows, len(row_ends))
        if row_index == len(row_ends):
            row_ends.append(0)
        # The gap keeps consecutive bars distinguishable.
        row_ends[row_index] = left + width + MIN_BAR_PERCENT / 2
        bars.append(TimelineBar(row_index, left, width))
    return bars


def format_count(count: int, noun: str) -> str:
    """Format ``count`` with the singular or plural of ``noun``, as in "1,200 frames"."""
    suffix = "" if count == 1 else "s"
    return f"{count:,} {noun}{suffix}"


def _write_chunks(path: Path, chunks: Iterable[str]) -> None:
    with (
        write_atomically(path) as temporary_path,
        temporary_path.open("w", encoding="utf-8", errors="backslashreplace") as file,
    ):
        file.writelines(chunks)


def _get_end_position(position: FramePosition) -> float:
    """Return the timeline position at which the next frame starts."""
    return position.timeline_position + (1 if position.timestamp is None else position.duration)


def _get_timeline_length(clip_summary: ClipSummary) -> float:
    return _get_end_position(clip_summary.last_frame) - clip_summary.first_frame.timeline_position


def _format_source(clip: Clip) -> str:
    """Name the input of ``clip``, without the directories above the source."""
    if clip.video_path:
        return (
            Path(clip.name).with_name(clip.video_path.name).as_posix()
            if clip.name
            else clip.video_path.name
        )
    if clip.live_source:
        return clip.live_source.path.name
    if clip.name or not clip.images:
        return clip.name
    path = clip.images[0].path
    return path.name if path == clip.images[-1].path else path.resolve().parent.name


def _format_position(position: FramePosition) -> str:
    """Format the timestamp, or return the base name of a frame that has none."""
    if position.timestamp is None:
        return position.name.rpartition("/")[2]
    return _format_time(position.timestamp)


def _format_time(timestamp: float) -> str:
    """Format ``timestamp``, in seconds, as [h:]m:ss.s."""
    total_minutes, deciseconds = divmod(round(10 * timestamp), 600)
    hours, minutes = divmod(total_minutes, 60)
    seconds = f"{deciseconds / 10:04.1f}"
    return f"{hours}:{minutes:02}:{seconds}" if hours else f"{minutes}:{seconds}"
