"""Manifests: CSV files with one row per frame, as spreadsheet programs save them."""

import csv
import io
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import islice
from pathlib import Path, PureWindowsPath
from unicodedata import normalize

from mmseg_polyp.errors import DatasetError
from mmseg_polyp.fileio.csv_files import unescape_formula, write_csv
from mmseg_polyp.fileio.text_files import read_text

from .layouts import clinicdb, sun_seg
from .manifest_cells import (
    MISSING_VALUE_TOKENS,
    MISSING_VALUES,
    MODEL_LABELLED,
    format_identifier,
    parse_directory_name,
    parse_fps,
    parse_identifier,
    parse_labelled_by,
    parse_split_cell,
    parse_tags,
    parse_time,
)
from .patient_ids import normalize_patient_id, parse_augmentation_source
from .records import (
    POLYP_FREE,
    UNLABELLED,
    WEAK_POSITIVE,
    DataIndex,
    FrameRecord,
    get_stem,
    group_by_clip,
    infer_patient,
)

MANIFEST_FILE_NAME = "manifest.csv"
COLUMNS = ("image", "mask", "split", "set", "clip", "patient")
# These are written only if some frame has a value.
OPTIONAL_COLUMNS = ("inferred_patient", "fps", "time", "polyp", "tags", "labelled_by")
PATIENT_COLUMN_PATTERN = re.compile(r"(patient|subject|pat)s?[\W_]*(id|no|nr|number|code)?\W*")
LABELLED_BY_COLUMN_PATTERN = re.compile(r"labell?ed[\W_]*by")
DELIMITERS = ",;\t"
# A title may precede the header, which must be among this many non-empty lines.
MAX_HEADER_LINE_COUNT = 10
MAX_LINE_COUNT = 5_000_000


def read_manifest(path: Path) -> DataIndex:
    """Read one record per row, in order, without opening the listed files.

    The records are not finalized: ``name`` is empty, and ``subset`` may be.
    """
    try:
        text = read_text(path, DatasetError)
    except DatasetError as error:
        raise DatasetError(f"{error} (in a spreadsheet program, choose CSV UTF-8)") from error
    line_count = text.count("\n")
    if line_count > MAX_LINE_COUNT:
        raise DatasetError(f"{path} has {line_count:,} lines; the limit is {MAX_LINE_COUNT:,}")
    header, rows = _parse_table(text, path)
    header = [
        "labelled_by" if LABELLED_BY_COLUMN_PATTERN.fullmatch(name) else name
        for name in _rename_patient_column(header)
    ]
    for column in COLUMNS + OPTIONAL_COLUMNS:
        if header.count(column) > 1:
            raise DatasetError(f"{path} has two columns named {column}, or a synonym: keep one")
    row_parser = _RowParser(header, path.resolve().parent)
    frames = []
    for line_number, row in rows:
        try:
            frames.append(row_parser.parse_row(row))
        except ValueError as error:
            raise DatasetError(f"{path}, line {line_number}: {error}") from error
    if not frames:
        raise DatasetError(f"{path} lists no frames")
    warnings = [f"{path}: {warning}" for warning in row_parser.resolve_ambiguous_patients()]
    unknown_columns = [name for name in header if name and name not in COLUMNS + OPTIONAL_COLUMNS]
    if unknown_columns:
        warnings.append(f"{path}: ignored unknown columns: {', '.join(unknown_columns)}")
    return DataIndex(frames, warnings)


def write_manifest(path: Path, frames: Sequence[FrameRecord]) -> None:
    """Write ``frames``, with paths relative to the directory of ``path``."""
    base_directory = path.parent.resolve()

    @cache
    def get_relative_prefix(directory: str) -> str:
        relative_path = Path(os.path.relpath(Path(directory).resolve(), base_directory)).as_posix()
        return "" if relative_path == "." else f"{relative_path}/"

    def format_path(value: str) -> str:
        if value in (POLYP_FREE, UNLABELLED):
            return value
        directory, _, file_name = value.rpartition(os.sep)
        return get_relative_prefix(directory) + file_name

    stated_time_ids = _find_frames_with_stated_times(frames)
    rows = [
        [
            format_path(frame.image_path),
            WEAK_POSITIVE if frame.is_weak_positive else format_path(frame.mask),
            frame.split,
            format_identifier(frame.subset),
            format_identifier(frame.clip),
            format_identifier(frame.patient or _get_source_patient(frame)),
            format_identifier(frame.patient) if _is_patient_from_clip(frame) else "",
            str(frame.fps or "").removesuffix(".0"),
            str(frame.time) if id(frame) in stated_time_ids else "",
            format_identifier(frame.polyp),
            format_identifier(";".join(frame.tags)),
            MODEL_LABELLED if frame.is_model_labelled else "",
        ]
        for frame in frames
    ]
    header = COLUMNS + OPTIONAL_COLUMNS
    column_indices = [
        index
        for index, column in enumerate(header)
        if column in COLUMNS or any(row[index] for row in rows)
    ]
    write_csv(path, ([row[index] for index in column_indices] for row in [header, *rows]))


def _find_frames_with_stated_times(frames: Sequence[FrameRecord]) -> set[int]:
    """Return the ``id`` of each frame whose clip has times that do not follow from ``fps``."""
    frame_ids: set[int] = set()
    for clip_frames in group_by_clip(frames):
        if any(
            frame.time is not None and not (frame.fps and frame.time == index / frame.fps)
            for index, frame in enumerate(clip_frames)
        ):
            frame_ids.update(id(frame) for frame in clip_frames if frame.time is not None)
    return frame_ids


def _get_source_patient(frame: FrameRecord) -> str:
    """Return the id that an exporter's augmented copies of one still image share, if any."""
    return "" if frame.clip else parse_augmentation_source(get_stem(frame.image_path))


def _is_patient_from_clip(frame: FrameRecord) -> bool:
    if frame.is_patient_stated or not frame.clip:
        return False
    return f"/{frame.patient}".endswith(f"/{infer_patient(frame.clip)}")


class _RowParser:
    """Converts the rows of one manifest to records. An invalid row raises ``ValueError``."""

    def __init__(self, header: Sequence[str], base_directory: Path):
        self._header = header
        self._base_directory = base_directory
        self._first_spellings: dict[str, str] = {}
        self._polyp_spellings: dict[str, str] = {}
        self._resolved_directories: dict[str, str] = {}
        self._has_empty_patient_cell = False
        self._ambiguous_patients: list[tuple[FrameRecord, str]] = []

    def parse_row(self, row: Sequence[str]) -> FrameRecord:
        if any(row[len(self._header) :]):
            raise ValueError("the row has more cells than the header. Quote values with a comma")
        raw_cells = dict(zip(self._header, row, strict=False))
        cells = {
            name: cell for name, cell in raw_cells.items() if cell.lower() not in MISSING_VALUES
        }
        image, mask = cells.get("image", ""), cells.get("mask", "")
        is_weak_positive = mask.lower() == WEAK_POSITIVE
        if is_weak_positive:
            mask = UNLABELLED
        elif mask.lower() == POLYP_FREE:
            mask = POLYP_FREE
        elif mask:
            mask = self._resolve_path(mask)
        if not image and mask in (POLYP_FREE, UNLABELLED):
            raise ValueError("the row names no image")
        frame = FrameRecord(
            image_path=self._resolve_path(image) if image else "",
            mask=mask,
            split=parse_split_cell(cells.get("split", "")),
            subset=parse_directory_name(self._get_identifier(cells, "set")),
            clip=parse_directory_name(self._get_identifier(cells, "clip")),
            patient=self._get_identifier(cells, "patient"),
            is_weak_positive=is_weak_positive,
            is_model_labelled=parse_labelled_by(cells.get("labelled_by", "")),
            polyp=self._get_identifier(cells, "polyp"),
            tags=tuple(map(self._get_first_spelling, parse_tags(cells.get("tags", "")))),
        )
        if not mask and "." not in image and not Path(frame.image_path).is_file():
            raise ValueError(f"image must name a file, got {image!r}. Delete totals and notes")
        if frame.polyp:
            frame.polyp = self._polyp_spellings.setdefault(
                normalize_patient_id(frame.polyp), frame.polyp
            )
        if frame.clip:
            frame.fps = parse_fps(cells.get("fps", ""))
            frame.time = parse_time(cells.get("time", ""))
        if frame.patient:
            frame.is_patient_stated = not (
                frame.patient == self._get_identifier(cells, "inferred_patient")
                or _is_publisher_patient(frame)
            )
        patient_cell = raw_cells.get("patient", "")
        if patient_cell.lower() in MISSING_VALUE_TOKENS:
            self._ambiguous_patients.append((frame, patient_cell))
        elif not patient_cell and not frame.clip:
            self._has_empty_patient_cell = True
        return frame

    def resolve_ambiguous_patients(self) -> list[str]:
        """Decide whether patient cells such as ``NA`` are ids or empty, and return warnings.

        A program writes all missing values alike, so a column that has empty cells, or two such
        words, uses them as ids.
        """
        words = {cell.lower() for _, cell in self._ambiguous_patients}
        if len(words) == 1 and not self._has_empty_patient_cell:
            _, cell = self._ambiguous_patients[0]
            return [f"read the patient {cell} as an empty cell. If it is an id, write '{cell}"]
        for frame, cell in self._ambiguous_patients:
            frame.patient = cell
            frame.is_patient_stated = True
        return []

    def _get_identifier(self, cells: Mapping[str, str], column: str) -> str:
        """Parse the cell of ``column``, and return the first spelling of its value."""
        cell = cells.get(column)
        return self._get_first_spelling(parse_identifier(cell)) if cell else ""

    def _get_first_spelling(self, identifier: str) -> str:
        # Case7 and case7 are one patient and, on most file systems, one directory.
        return self._first_spellings.setdefault(normalize("NFC", identifier.casefold()), identifier)

    def _resolve_path(self, cell: str) -> str:
        parent, separator, file_name = unescape_formula(cell).replace("\\", "/").rpartition("/")
        directory = parent + separator
        if directory not in self._resolved_directories:
            if os.name != "nt" and PureWindowsPath(directory).drive:
                raise ValueError(
                    f"{directory} is on a Windows drive. Use paths relative to the manifest"
                )
            absolute_path = os.path.normpath(self._base_directory / directory)
            self._resolved_directories[directory] = absolute_path
        return f"{self._resolved_directories[directory]}{os.sep}{file_name}"


def _parse_table(text: str, path: Path) -> tuple[list[str], Iterator[tuple[int, list[str]]]]:
    """Return the lowercase header, and the non-empty rows after it with their line numbers."""
    lines = io.StringIO(text, newline="").readlines()
    non_empty_lines = (
        (line_number, line) for line_number, line in enumerate(lines, 1) if line.strip()
    )
    for line_number, line in islice(non_empty_lines, MAX_HEADER_LINE_COUNT):
        for delimiter in DELIMITERS:
            names = [cell.strip('" \r\n').lower() for cell in line.split(delimiter)]
            if "image" in names and "mask" in names:
                [cells] = csv.reader([line], delimiter=delimiter, skipinitialspace=True)
                header = [cell.strip().lower() for cell in cells]
                return header, _iter_rows(lines, line_number, delimiter, path)
    raise DatasetError(f"{path} must have a header with the columns image and mask")


def _iter_rows(
    lines: list[str], header_line_number: int, delimiter: str, path: Path
) -> Iterator[tuple[int, list[str]]]:
    # Without strict=True, an unclosed quote would turn all later rows into one cell.
    reader = csv.reader(
        lines[header_line_number:], delimiter=delimiter, skipinitialspace=True, strict=True
    )
    line_number = header_line_number + 1
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells):
                yield line_number, cells
            line_number = header_line_number + reader.line_num + 1
    except csv.Error as error:
        raise DatasetError(f"{path}, line {line_number}: invalid quoting ({error})") from error


def _rename_patient_column(header: list[str]) -> list[str]:
    """Rename a synonym such as ``patient_id``, unless a column is named ``patient``."""
    if "patient" in header:
        return header
    return ["patient" if PATIENT_COLUMN_PATTERN.fullmatch(name) else name for name in header]


def _is_publisher_patient(frame: FrameRecord) -> bool:
    """Return whether the id was inferred for a dataset whose published splits share patients."""
    if clinicdb.PATIENT_PATTERN.fullmatch(frame.patient):
        return True
    stem = get_stem(frame.image_path or frame.mask)
    return _is_patient_from_clip(frame) and sun_seg.is_published_clip(
        frame.subset, frame.clip, stem
    )
