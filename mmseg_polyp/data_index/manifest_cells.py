"""Parse and format the cells of a manifest. An invalid cell raises ``ValueError``."""

import re
from functools import cache
from pathlib import Path
from unicodedata import normalize

from mmseg_polyp.fileio.csv_files import unescape_formula

from .layouts.name_patterns import parse_split

# How R, Excel and pandas write an empty cell.
MISSING_VALUES = ("na", "n/a", "#n/a", "nan", "null")
MISSING_IDENTIFIERS = (*MISSING_VALUES, "none", "-")
# The missing values that are also plausible names or initials.
MISSING_VALUE_TOKENS = ("na", "nan", "null", "none")
MODEL_LABELLED = "model"
MODEL_LABELLED_PATTERN = re.compile(r"model([ _-]labell?ed)?", re.IGNORECASE)
DECIMAL_REGEX = r"(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:[eE][+-]?\d{1,2})?"
FPS_PATTERN = re.compile(rf"(?P<numerator>{DECIMAL_REGEX})(?:/(?P<denominator>[1-9]\d*))?")
TIME_PATTERN = re.compile(
    rf"(?:(?:(?P<hours>\d+):)?(?P<minutes>\d+):)?(?P<seconds>{DECIMAL_REGEX})"
)
MAX_FPS = 1000
TAG_SEPARATOR_PATTERN = re.compile(r"[;,|]")


def parse_identifier(cell: str) -> str:
    """Parse the name of a set, clip, patient or polyp. Inverts :func:`format_identifier`."""
    if cell.lower() in MISSING_IDENTIFIERS:
        return ""
    if cell.startswith("'") and cell.lstrip("'").lower() in MISSING_IDENTIFIERS:
        return cell[1:]
    return unescape_formula(cell).replace("\\", "/")


def format_identifier(identifier: str) -> str:
    """Prefix ``identifier`` with an apostrophe if it would be read as an empty cell."""
    if identifier.lstrip("'").lower() in (*MISSING_VALUES, "none"):
        return f"'{identifier}"
    return identifier


@cache
def parse_split_cell(cell: str) -> str:
    """Return ``train``, ``val``, ``test``, or an empty string for an empty ``cell``."""
    split = parse_split(normalize("NFKC", cell).lower())
    if cell and not split:
        raise ValueError(f"split must be train, val or test, got {cell!r}")
    return split


@cache
def parse_directory_name(name: str) -> str:
    """Predictions are saved under their subset and clip, which must not escape the output path."""
    if name and (Path(name).drive or {"", ".", ".."} & set(name.split("/"))):
        raise ValueError(f"set and clip must be valid relative directory names, got {name!r}")
    return name


@cache
def parse_fps(cell: str) -> float | None:
    """Parse ``25``, ``29.97``, ``29,97`` or ``30000/1001``. Return None for an empty ``cell``."""
    if not parse_identifier(cell):
        return None
    match = FPS_PATTERN.fullmatch(normalize("NFKC", cell))
    fps = _parse_decimal(match["numerator"]) / int(match["denominator"] or 1) if match else 0
    if not 0 < fps <= MAX_FPS:
        raise ValueError(f"fps must be a number above 0 and at most {MAX_FPS}, got {cell!r}")
    return fps


def parse_time(cell: str) -> float | None:
    """Parse seconds, ``m:ss`` or ``h:mm:ss``, with optional decimals. None for an empty cell."""
    if not parse_identifier(cell):
        return None
    match = TIME_PATTERN.fullmatch(normalize("NFKC", cell))
    if not match:
        raise ValueError(f"time must be seconds (12.5) or h:mm:ss (0:00:12.5), got {cell!r}")
    minutes = 60 * int(match["hours"] or 0) + int(match["minutes"] or 0)
    return 60 * minutes + _parse_decimal(match["seconds"])


@cache
def parse_tags(cell: str) -> tuple[str, ...]:
    """Split ``cell`` at semicolons, commas and vertical bars, and drop repeated tags."""
    text = parse_identifier(cell)
    tags = (" ".join(tag.split()) for tag in TAG_SEPARATOR_PATTERN.split(text))
    return tuple(dict.fromkeys(filter(None, tags)))


def parse_labelled_by(cell: str) -> bool:
    """Return whether ``cell`` marks a mask as model-labelled. Any other value names a person."""
    return bool(MODEL_LABELLED_PATTERN.fullmatch(cell))


def _parse_decimal(text: str) -> float:
    return float(text.replace(",", "."))
