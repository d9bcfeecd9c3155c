import json
import math
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from helpers import REPOSITORY

from mmseg_polyp.errors import PolypError
from mmseg_polyp.evaluation.events import compute_event_scores
from mmseg_polyp.evaluation.results import (
    archive_results,
    read_results,
    read_results_file,
    read_results_provenance,
    write_results,
    write_results_without_overwrite,
)

FORMAT_1_PATH = REPOSITORY / "tests/stored/results-v1.json"
FORMAT_2_PATH = REPOSITORY / "tests/stored/results-v2.json"
FORMAT_3_PATH = REPOSITORY / "tests/stored/results-v3.json"
# The name that version 0.2.0 derives from the provenance in FORMAT_2_PATH.
HASHED_FILE_NAME = "results-65f72c7f.json"


def get_frame_positions(path):
    frames = read_results(path)["metrics"].frames
    return [(frame.clip, frame.position, frame.is_endpoint) for frame in frames]


def test_format_1_is_migrated_to_frame_positions_of_format_2():
    assert get_frame_positions(FORMAT_1_PATH) == get_frame_positions(FORMAT_2_PATH)


def test_format_1_has_no_provenance():
    assert read_results_provenance(FORMAT_1_PATH) is None


def test_format_2_keeps_its_values_in_format_3():
    path = Path("results.json")
    write_results(path, *read_results_file(FORMAT_2_PATH))
    results, provenance = read_results_file(path)
    stored = json.loads(FORMAT_2_PATH.read_text())
    assert provenance.to_record() == stored["origin"]
    stored_frames = stored["sets"]["metrics"]["frames"]
    for frame, record in zip(results["metrics"].frames, stored_frames, strict=True):
        expected = {key: math.nan if v is None else v for key, v in record["values"].items()}
        np.testing.assert_equal(frame.values, expected)
        assert (frame.stem, frame.patient) == (record["stem"], record["patient"])


def test_format_3_round_trip_preserves_stored_values():
    path = Path("results.json")
    write_results(path, *read_results_file(FORMAT_3_PATH))
    assert json.loads(path.read_text()) == json.loads(FORMAT_3_PATH.read_text())


def test_format_3_columns_give_stored_event_scores():
    result = read_results(FORMAT_3_PATH)["metrics"]
    events = compute_event_scores(result.columns, result.min_duration)
    assert events.clips == result.clip_events
    assert events.scores.items() <= result.scores.items()


def test_read_results_rejects_newer_format():
    Path("results.json").write_text('{"format_version": 4}')
    with pytest.raises(PolypError, match=r"format_version 4.*upgrade"):
        read_results(Path("results.json"))


def test_archive_results_names_file_by_provenance_hash(tmp_path):
    shutil.copy(FORMAT_2_PATH, tmp_path / "results.json")
    archive_results(tmp_path)
    assert [path.name for path in tmp_path.glob("*.json")] == [HASHED_FILE_NAME]


@pytest.mark.parametrize(
    ("stored_changes", "is_primary", "expected_name"),
    [
        (dict(paths={}), True, "results.json"),
        (dict(paths={}), False, HASHED_FILE_NAME),
        (dict(options={"protocol": "image"}), True, HASHED_FILE_NAME),
    ],
    ids=["same-provenance", "not-primary", "different-provenance"],
)
def test_write_results_without_overwrite_selects_file_name(
    tmp_path, stored_changes, is_primary, expected_name
):
    provenance = read_results_provenance(FORMAT_2_PATH)
    write_results(tmp_path / "results.json", {}, replace(provenance, **stored_changes))
    path = write_results_without_overwrite(tmp_path, {}, provenance, is_primary)
    assert path == tmp_path / expected_name
