"""Read text files."""

from pathlib import Path

from mmseg_polyp.errors import PolypError


def read_text(path: Path, error_type: type[PolypError] = PolypError) -> str:
    """Read a UTF-8 file with an optional byte order mark. Line endings are not translated.

    Args:
        path: The file to read.
        error_type: The exception class to raise if the content is not UTF-8.
    """
    try:
        return path.read_text(encoding="utf-8-sig", newline="")
    except UnicodeDecodeError as error:
        line_number = error.object.count(b"\n", 0, error.start) + 1
        raise error_type(
            f"{path} is not UTF-8 text (byte {error.object[error.start]:#04x} in line "
            f"{line_number}): save it as UTF-8"
        ) from error
