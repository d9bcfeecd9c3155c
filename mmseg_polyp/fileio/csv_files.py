"""Write CSV files whose text cells a spreadsheet does not evaluate as formulas."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, TextIO

from .outputs import write_text

FORMULA_PATTERN = re.compile(r"[' ]*[=+\-@\t\r\n]")
# A signed decimal, or the placeholder for a missing value.
NUMERIC_PATTERN = re.compile(r"[+-]\d+\.\d+|-")


def format_csv(rows: Iterable[Sequence[str]]) -> str:
    """Format ``rows`` as CSV with escaped formulas and no trailing newline."""
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n").writerows(map(escape_formula, row) for row in rows)
    return buffer.getvalue().removesuffix("\n")


def write_csv(path: Path, rows: Iterable[Sequence[str]]) -> None:
    """Write ``rows`` atomically, with a byte order mark so that spreadsheets detect UTF-8."""
    write_text(path, f"\ufeff{format_csv(rows)}\n")


def open_csv_writer(path: Path, columns: Sequence[str]) -> tuple[TextIO, Any]:
    """Create a line-buffered CSV file with the header ``columns``. Return it and its writer."""
    # The byte order mark lets spreadsheets detect UTF-8.
    file = path.open("w", buffering=1, encoding="utf-8-sig", errors="backslashreplace", newline="")
    writer = csv.writer(file)
    writer.writerow(columns)
    return file, writer


def escape_formula(cell: str) -> str:
    """Prefix ``cell`` with an apostrophe if a spreadsheet would evaluate it as a formula."""
    if FORMULA_PATTERN.match(cell) and not NUMERIC_PATTERN.fullmatch(cell):
        return f"'{cell}"
    return cell


def unescape_formula(cell: str) -> str:
    """Invert :func:`escape_formula`."""
    return cell[1:] if cell.startswith("'") and FORMULA_PATTERN.match(cell) else cell
