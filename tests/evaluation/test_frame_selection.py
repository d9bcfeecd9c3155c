import pytest
from comparison_helpers import create_clips, write_run

from mmseg_polyp.errors import PolypError
from mmseg_polyp.evaluation import compare_runs
from mmseg_polyp.evaluation.frame_selection import find_most_different_frames, find_named_frames


@pytest.fixture
def comparison():
    first = {"a": [90] * 4, "b": [90] * 4, "c": [90] * 4}
    second = {"a": [90, 50, 60, 90], "b": [90, 10, 0, 90], "c": [90] * 4}
    return compare_runs([write_run("x", create_clips(first)), write_run("y", create_clips(second))])


def test_most_different_frames_are_from_different_clips(comparison):
    assert [frame.name for frame in find_most_different_frames(comparison, 2)] == [
        "set/b/2",
        "set/a/1",
    ]


def test_named_frames_keep_their_order(comparison):
    frames = find_named_frames(comparison, ["b/1", "set/a/2"])
    assert [frame.results["y"].values["recall"] for frame in frames] == [0.1, 0.6]


@pytest.mark.parametrize("name, message", [("1", "3 frames are named"), ("d/1", "no scored frame")])
def test_ambiguous_or_unknown_name_is_rejected(comparison, name, message):
    with pytest.raises(PolypError, match=message):
        find_named_frames(comparison, [name])
