"""List the contents of a directory in natural order."""

import os
import re
import unicodedata
from collections.abc import Callable, Iterable
from pathlib import Path

from mmseg_polyp.errors import DatasetError, PolypError

IMAGE_SUFFIXES = {".bmp", ".gif", ".jfif", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"}
# These files are never frames or annotations, so they are skipped without a warning.
IGNORED_SUFFIXES = (".txt", ".md", ".pdf", ".db", ".ini", ".log", ".py", ".html", "LICENSE")
DIGITS_PATTERN = re.compile(r"(\d+)")


def get_natural_sort_key(name: str) -> tuple:
    """Return a case-insensitive sort key under which ``frame2`` precedes ``frame10``.

    This order determines the sample order of a dataset, so it must not change. natsort would
    order non-ASCII names differently, because it decomposes accents and parses superscripts.
    """
    parts: list = DIGITS_PATTERN.split(name.casefold())
    parts[1::2] = map(int, parts[1::2])
    return parts, name


def list_images(
    directory: Path, sort_key: Callable[[str], tuple] = get_natural_sort_key
) -> list[Path]:
    """List the image files directly in ``directory``, ordered by ``sort_key`` of their stems."""
    return list_files(directory, IMAGE_SUFFIXES, sort_key)


def list_files(
    directory: Path, suffixes: set[str], sort_key: Callable[[str], tuple] = get_natural_sort_key
) -> list[Path]:
    """List the files directly in ``directory`` that have one of the lowercase ``suffixes``.

    They are ordered by ``sort_key`` of their stems.
    """
    paths = (Path(entry) for entry in list_entries(directory) if not is_directory(entry))
    files = [path for path in paths if path.suffix.lower() in suffixes]
    return sorted(files, key=lambda path: (sort_key(path.stem), path.suffix))


def list_entries(directory: Path) -> list[os.DirEntry]:
    """List the entries of ``directory`` in arbitrary order, excluding hidden ones."""
    if not directory.is_dir():
        raise PolypError(f"{directory} is not a directory")
    with os.scandir(directory) as entries:
        return [
            entry
            for entry in entries
            if not entry.name.startswith(".") and entry.name != "__MACOSX"
        ]


def is_directory(entry: os.DirEntry) -> bool:
    """Like ``entry.is_dir``, but False for a link that cannot be resolved, as one to itself."""
    return Path(entry).is_dir() if entry.is_symlink() else entry.is_dir()


def index_by_stem(paths: Iterable[Path]) -> dict[str, Path]:
    """Map NFC-normalized stems to ``paths``. Raise ``DatasetError`` if a stem is not unique."""
    paths_by_stem: dict[str, Path] = {}
    for path in paths:
        # macOS and Windows encode accented characters with different code points.
        stem = unicodedata.normalize("NFC", path.stem)
        if paths_by_stem.setdefault(stem, path) != path:
            raise DatasetError(
                f"{paths_by_stem[stem]} and {path.name} have the same stem: keep only one"
            )
    return paths_by_stem
