"""Results files, which store every frame's metrics, and summary files, which store only scores."""

import base64
import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from mmseg_polyp.errors import PolypError
from mmseg_polyp.fileio.outputs import write_text
from mmseg_polyp.utils.hashing import hash_json

from .events import ClipEvents, FrocCurve, PolypEvents
from .frame_table import FrameTable
from .migrations import migrate_frames
from .protocols import SubsetResult
from .provenance import ResultsProvenance

FORMAT_VERSION = 3
COLUMN_DTYPE = "<f8"
RESULTS_FILE_NAME = "results.json"
SECONDARY_RESULTS_PATTERN = "results-*.json"
# The first bytes of a summary file. A file that starts with them may be overwritten.
SUMMARY_SIGNATURE = b'{\n "format_version"'

# Maps the name of each test subset to its result.
Results = Mapping[str, SubsetResult]


def flatten_scores(results: Results) -> dict[str, float]:
    """Return all scores, keyed by ``<subset>/<metric>``."""
    return {
        f"{subset_name}/{metric}": score
        for subset_name, result in results.items()
        for metric, score in result.scores.items()
    }


def get_froc_curves(results: Results) -> tuple[dict[str, FrocCurve], float]:
    """Return the FROC curve of each subset that has one, and their ``min_duration``."""
    curves = {name: result.froc for name, result in results.items() if result.froc}
    if not curves:
        raise PolypError("a FROC curve requires clips with a polyp and with frame times")
    return curves, results[next(iter(curves))].min_duration


def write_summary(
    path: Path, results: Results, other_metrics: Mapping[str, float] | None = None
) -> None:
    """Write the scores of ``results``, and ``other_metrics``, as one flat JSON object.

    Keys have the prefix ``<subset>/`` only if there are several subsets.
    """
    summary: dict[str, Any] = {"format_version": FORMAT_VERSION}
    summary |= _serialize_scores(other_metrics or {})
    for subset_name, result in results.items():
        prefix = f"{subset_name}/" if len(results) > 1 else ""
        entries = _serialize_scores(result.scores)
        entries |= {"protocol": result.protocol, "frames": result.count_scored_frames()}
        if result.clip_events:
            entries["min_duration"] = result.min_duration
        summary |= {prefix + key: value for key, value in entries.items()}
    write_text(path, json.dumps(summary, indent=1) + "\n")


def write_results(path: Path, results: Results, provenance: ResultsProvenance) -> None:
    """Write the metrics of every frame in ``results``, with their ``provenance``, to ``path``."""
    document = {
        "format_version": FORMAT_VERSION,
        "origin": provenance.to_record(),
        "sets": {name: _serialize_subset(result) for name, result in results.items()},
    }
    write_text(path, json.dumps(document))


def write_results_without_overwrite(
    directory: Path, results: Results, provenance: ResultsProvenance, is_primary: bool
) -> Path:
    """Write ``results`` to ``directory`` without replacing a file with a different provenance.

    Args:
        directory: The work directory of the run.
        results: The result of each subset.
        provenance: What produced ``results``.
        is_primary: Whether the file may be named ``results.json``. If not, or if that file exists
            with a different provenance, the name is ``results-<hash of provenance>.json``.

    Returns:
        The path of the written file.
    """
    path = directory / RESULTS_FILE_NAME
    if not is_primary or (path.exists() and not _has_provenance(path, provenance)):
        path = directory / _get_hashed_file_name(provenance.to_record())
    write_results(path, results, provenance)
    return path


def archive_results(work_dir: Path) -> None:
    """Rename ``results.json`` to ``results-<hash>.json``, after the last checkpoint has changed."""
    path = work_dir / RESULTS_FILE_NAME
    if path.exists():
        # A file without provenance is identified by its content.
        record = _read_provenance_record(path) or {"content": path.read_bytes().hex()}
        path.replace(work_dir / _get_hashed_file_name(record))


def list_secondary_results(directory: Path) -> list[Path]:
    """List the ``results-<hash>.json`` files in ``directory``, sorted by name."""
    return sorted(directory.glob(SECONDARY_RESULTS_PATTERN))


def read_results_provenance(path: Path) -> ResultsProvenance | None:
    """Read the provenance of a results file, or of the ``results.json`` in a directory.

    Returns:
        None if the file stores none, as in format 1, or is not a results file.
    """
    record = _read_provenance_record(_resolve_results_path(path))
    return ResultsProvenance.from_record(record) if record else None


def read_results(path: Path) -> dict[str, SubsetResult]:
    """Read a results file of any format version, or the ``results.json`` in a directory."""
    return read_results_file(path)[0]


def read_results_file(path: Path) -> tuple[dict[str, SubsetResult], ResultsProvenance | None]:
    """Return :func:`read_results` and :func:`read_results_provenance`, and parse the file once."""
    path = _resolve_results_path(path)
    if not path.is_file():
        raise PolypError(
            f"{path} does not exist: it is written by `test`, and by `score` if it has an output "
            "directory"
        )
    try:
        document = json.loads(path.read_bytes())
        if document["format_version"] > FORMAT_VERSION:
            raise PolypError(
                f"{path} has format_version {document['format_version']}, but this mmseg_polyp "
                f"reads at most {FORMAT_VERSION}: upgrade to read it"
            )
        results = {
            subset_name: _deserialize_subset(record, document["format_version"])
            for subset_name, record in document["sets"].items()
        }
        origin = document.get("origin")
        return results, ResultsProvenance.from_record(origin) if origin else None
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise PolypError(f"{path} is not a results file written by `test` or `score`") from error


def _resolve_results_path(path: Path) -> Path:
    return path / RESULTS_FILE_NAME if path.is_dir() else path


def _read_provenance_record(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes())["origin"])
    except ValueError, KeyError, TypeError:
        return {}


def _has_provenance(path: Path, provenance: ResultsProvenance) -> bool:
    stored = read_results_provenance(path)
    return stored is not None and not stored.diff(provenance)


def _get_hashed_file_name(provenance_record: Mapping[str, Any]) -> str:
    identity = {
        key: value for key, value in provenance_record.items() if key not in ("paths", "cost")
    }
    return f"results-{hash_json(identity)}.json"


def _serialize_subset(result: SubsetResult) -> dict[str, Any]:
    """Frames are stored by column, because a comparison reads hundreds of thousands of them."""
    table = FrameTable.from_frames(result.frames)
    return {
        "protocol": result.protocol,
        "split": result.split,
        "scores": _serialize_scores(result.scores),
        "min_duration": result.min_duration,
        "notes": result.notes,
        "clips": [_serialize_clip_events(clip) for clip in result.clip_events],
        "froc": result.froc and {key: v.tolist() for key, v in result.froc._asdict().items()},
        "attributes": table.attributes,
        "values": {
            key: base64.b64encode(column.astype(COLUMN_DTYPE).tobytes()).decode()
            for key, column in table.values.items()
        },
    }


def _deserialize_subset(record: dict[str, Any], format_version: int) -> SubsetResult:
    scores = _deserialize_scores(record["scores"])
    if format_version < 3:
        return SubsetResult(record["protocol"], migrate_frames(record, format_version), scores)
    values = {
        key: np.frombuffer(base64.b64decode(text), COLUMN_DTYPE)
        for key, text in record["values"].items()
    }
    froc = record["froc"]
    return SubsetResult(
        protocol=record["protocol"],
        frames=FrameTable(record["attributes"], values),
        scores=scores,
        split=record["split"],
        min_duration=record["min_duration"],
        notes=record["notes"],
        clip_events=[_deserialize_clip_events(clip) for clip in record["clips"]],
        froc=FrocCurve(**{key: np.array(froc[key]) for key in froc}) if froc else None,
    )


def _serialize_clip_events(clip: ClipEvents) -> dict[str, Any]:
    polyps = [_serialize_scores(polyp._asdict()) for polyp in clip.polyps]
    return clip._asdict() | _serialize_scores({"seconds": clip.seconds}) | {"polyps": polyps}


def _deserialize_clip_events(record: Mapping[str, Any]) -> ClipEvents:
    return ClipEvents(
        clip=record["clip"],
        patient=record["patient"],
        polyps=[PolypEvents(**_deserialize_scores(polyp)) for polyp in record["polyps"]],
        false_event_count=record["false_event_count"],
        seconds=math.nan if record["seconds"] is None else record["seconds"],
    )


def _serialize_scores(scores: Mapping[str, float]) -> dict[str, Any]:
    """Replace NaN, which is not valid JSON, with None."""
    return {metric: None if math.isnan(score) else score for metric, score in scores.items()}


def _deserialize_scores(record: Mapping[str, float | None]) -> dict[str, float]:
    return {metric: math.nan if score is None else float(score) for metric, score in record.items()}
