"""Output that the ``data`` actions share."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mmseg_polyp.data_index.records import FrameRecord


def print_summary(frames: Sequence[FrameRecord], warnings: Sequence[str] = ()) -> None:
    """Print a table with the frame counts of each subset, followed by ``warnings``."""
    from mmseg_polyp.data_index.summary import build_summary_rows
    from mmseg_polyp.evaluation.tables import format_terminal_table

    table = format_terminal_table(build_summary_rows(frames))
    print("\n".join([table, *warnings]), flush=True)
