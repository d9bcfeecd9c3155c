import math
from itertools import groupby

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmseg_polyp.errors import ConfigError
from mmseg_polyp.evaluation.events import (
    EVENT_METRICS,
    compute_event_scores,
    validate_event_options,
)

# A frame is "h" (hit), "m" (missed polyp), "." (polyp-free), "f" (polyp-free with a false
# component), "b" (hit beside a false component), or " " (unlabeled).
HIT_CONFIDENCES = {"h": 1.0, "b": 1.0, "m": 0.0, ".": math.nan, "f": math.nan}


def create_columns(*clips, fps=10, polyp_ids=None, patients=None):
    rows = [
        (index, position, code)
        for index, clip in enumerate(clips)
        for position, code in enumerate(clip)
        if code != " "
    ]
    return {
        "clip": [f"clip{index}" for index, _, _ in rows],
        "position": [position for _, position, _ in rows],
        "time": [position / fps if fps else None for _, position, _ in rows],
        "patient": [patients[index] if patients else "p" for index, _, _ in rows],
        "polyp_id": [
            polyp_ids[index][position] if polyp_ids else "" for index, position, _ in rows
        ],
        "hit_confidence": np.array([HIT_CONFIDENCES[code] for *_, code in rows]),
        "false_confidence": np.array([float(code in "fb") for *_, code in rows]),
    }


def compute_scores(*clips, min_duration=0.5, **options):
    return compute_event_scores(create_columns(*clips, **options), min_duration).scores


@pytest.mark.parametrize(
    ("clip", "expected"),
    [("mhhhhhm", 1), ("mhhhhmh", 0), ("hhh....hh", 1), ("mmmmm", 0)],
    ids=["exactly-min-duration", "interrupted", "out-of-view", "missed"],
)
def test_polyp_is_found_after_consecutive_hits_of_min_duration(clip, expected):
    assert compute_scores(clip)["polyp_sensitivity"] == expected


def test_times_rounded_to_milliseconds_reach_min_duration():
    columns = create_columns("m" + "h" * 15 + "m", fps=30)
    columns["time"] = np.floor(np.multiply(columns["time"], 1000.001)) / 1000
    assert compute_event_scores(columns).scores["polyp_sensitivity"] == 1


@pytest.mark.parametrize(("miss_count", "expected"), [(25, 1), (26, 0)])
def test_early_sensitivity_counts_only_visible_seconds(miss_count, expected):
    scores = compute_scores("m" * miss_count + "." * 50 + "h" * 5)
    assert (scores["polyp_sensitivity"], scores["early_polyp_sensitivity"]) == (1, expected)


def test_first_detection_is_the_median_over_found_polyps():
    scores = compute_scores("..mhmhhhhh", "mmmhhhhh", "mm...hhhhh", "mmmmmmmmh")
    assert scores["first_detection_s"] == pytest.approx(0.3)
    assert scores["first_detection_q1_s"] == pytest.approx(0.2)
    assert scores["first_detection_q3_s"] == pytest.approx(0.4)


@pytest.mark.parametrize(
    ("clips", "expected_count"),
    [
        (["f" * 30], 1),
        (["ffff.fffff.bbbbb"], 2),
        (["..fff", "fff.."], 0),
        (["..fff" + " " * 20 + "fff.."], 0),
    ],
    ids=["long-run", "beside-polyp", "across-clips", "across-unlabeled-gap"],
)
def test_false_events_are_runs_of_min_duration(clips, expected_count):
    scores = compute_scores(*clips)
    minutes = len("".join(clips).replace(" ", "")) / 600
    assert scores["false_events_per_minute"] == pytest.approx(expected_count / minutes)


def test_polyp_ids_separate_polyps_of_one_clip():
    scores = compute_scores("hhhhhmmmmm", polyp_ids=["1111122222"])
    assert (scores["polyp_count"], scores["polyp_sensitivity"]) == (2, 0.5)


@pytest.mark.parametrize(("patients", "expected_count"), [("pp", 1), ("pq", 2)])
def test_polyp_id_joins_clips_of_one_patient(patients, expected_count):
    scores = compute_scores("mm", "mhhhhh", polyp_ids=["11", "111111"], patients=patients)
    assert scores["polyp_count"] == expected_count
    assert scores["first_detection_s"] == pytest.approx(0.3 if expected_count == 1 else 0.1)


@pytest.mark.parametrize(
    ("columns", "expected_note"),
    [
        (create_columns("hh", fps=None), "has no frame times"),
        (create_columns("hh", fps=0.2), "are 5 s apart"),
        (create_columns("h"), "has one labelled frame"),
        (create_columns("hh") | {"clip": ["", ""]}, "still images"),
        ({"clip": ["a"]}, "format 1 and 2"),
    ],
)
def test_unsupported_data_gets_a_note_and_no_number(columns, expected_note):
    events = compute_event_scores(columns)
    assert all(math.isnan(events.scores[metric]) for metric in EVENT_METRICS)
    assert expected_note in events.notes[0]


def test_clips_without_times_report_frames_at_zero_min_duration():
    scores = compute_scores("mmh", min_duration=0, fps=None)
    assert (scores["polyp_sensitivity"], scores["first_detection_frames"]) == (1, 2)
    assert math.isnan(scores["first_detection_s"])
    assert math.isnan(scores["false_events_per_minute"])


def test_polyp_free_clips_have_no_sensitivity():
    events = compute_event_scores(create_columns("...."))
    assert math.isnan(events.scores["polyp_sensitivity"])
    assert events.scores["false_events_per_minute"] == 0
    assert "no frame contains a polyp" in events.notes[0]


@pytest.mark.parametrize("options", [(-1, None), (math.nan, None), (0.5, 0), (0.5, math.inf)])
def test_event_options_out_of_range_are_rejected(options):
    with pytest.raises(ConfigError, match="must be"):
        validate_event_options(*options)


@given(
    st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=2, max_size=30),
    st.integers(1, 4),
)
def test_froc_equals_run_counting_at_each_threshold(levels, frame_count):
    hits, false_components = np.array(levels).T / 4
    columns = create_columns("h" * len(levels))
    columns |= {"hit_confidence": hits, "false_confidence": false_components}

    def count_runs(flags):
        return sum(flag and len(list(run)) >= frame_count for flag, run in groupby(flags))

    froc = compute_event_scores(columns, frame_count / 10).froc
    for threshold, rate, sensitivity in zip(*froc, strict=True):
        assert rate * len(levels) / 600 == pytest.approx(count_runs(false_components >= threshold))
        assert sensitivity == (count_runs(hits >= threshold) > 0)


@pytest.mark.parametrize(
    ("polyp_ids", "expected_note"),
    [(["A"] + [""] * 10, "but no id"), (["A"] * 5 + ["A;B"] + ["B"] * 5, "'A;B'")],
    ids=["partly-empty", "list"],
)
def test_ambiguous_polyp_ids_give_only_false_events(polyp_ids, expected_note):
    result = compute_event_scores(create_columns("hhhhhhbbbbb", polyp_ids=[polyp_ids]))
    assert math.isnan(result.scores["polyp_sensitivity"])
    assert math.isnan(result.scores["polyp_count"])
    assert result.scores["false_event_count"] == 1
    assert expected_note in result.notes[0]


def test_polyp_free_frames_need_no_polyp_id():
    assert compute_scores("hhhhh.", polyp_ids=[["A"] * 5 + [""]])["polyp_sensitivity"] == 1
