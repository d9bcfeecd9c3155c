"""The style and the file formats of Matplotlib figures."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from mmseg_polyp.errors import PolypError
from mmseg_polyp.fileio.outputs import require_new_path, write_atomically

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FIGURE_SUFFIXES = (".png", ".pdf")
# Names are not parsed as TeX, and publishers reject the default Type 3 fonts.
FIGURE_STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "pdf.fonttype": 42,
    "font.size": 8,
    "axes.titlesize": 8,
}
METHOD_COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555")


def get_method_color(index: int) -> str:
    """Return the color of the method ``index``, from a palette for color-blind readers."""
    return METHOD_COLORS[index % len(METHOD_COLORS)]


def require_new_figure_path(path: Path) -> None:
    """Raise unless ``path`` has one of ``FIGURE_SUFFIXES`` and does not exist."""
    if path.suffix.lower() not in FIGURE_SUFFIXES:
        raise PolypError(f"the name of a figure must end in .png or .pdf, got {path}")
    require_new_path(path)


def save_figure(figure: Figure, path: Path) -> None:
    """Write ``figure`` atomically, in the format that the suffix of ``path`` names."""
    with write_atomically(path) as temporary_path, temporary_path.open("wb") as file:
        encode_figure(figure, file, path.suffix[1:])


def encode_figure(figure: Figure, file: BinaryIO, file_format: str, dpi: int = 300) -> None:
    """Write ``figure`` to ``file`` as ``png`` or ``pdf``."""
    from matplotlib import rc_context

    with rc_context(FIGURE_STYLE):
        figure.savefig(file, format=file_format, dpi=dpi, bbox_inches="tight")
