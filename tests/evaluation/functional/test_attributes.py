from itertools import combinations

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from mmseg_polyp.evaluation.functional.attributes import PolypTrajectory, compute_attributes


def create_trajectory(frame_count=3, **fields):
    """A static polyp with no attribute, in frames of 1,000 pixels."""
    defaults = dict(frame_area=1000, area=100, box_area=120, centroid_x=0, centroid_y=0)
    fields = defaults | {"position": range(frame_count)} | fields
    return PolypTrajectory(
        **{name: np.broadcast_to(value, frame_count) for name, value in fields.items()}
    )


@pytest.mark.parametrize(
    "fields, expected",
    [
        (dict(area=50, box_area=150), []),
        (dict(area=[30, 49, 70]), ["small object"]),
        (dict(box_area=151), ["large object"]),
        (dict(centroid_x=[0, 12, 24], centroid_y=[0, 16, 32]), []),
        (dict(centroid_x=[0, 13, 0], centroid_y=[0, 16, 32]), ["fast motion"]),
        (dict(centroid_x=[0, 1, 90], position=[0, 1, 9]), []),
        (dict(box_area=[20, 200, 60]), ["scale variation"]),
        (dict(frame_count=1, area=10), ["small object"]),
    ],
)
def test_attribute_thresholds(fields, expected):
    assert compute_attributes(create_trajectory(**fields)) == expected


@given(st.lists(st.integers(1, 100), min_size=2, max_size=8))
def test_scale_variation_averages_over_all_pairs(box_areas):
    mean_ratio = np.mean([min(pair) / max(pair) for pair in combinations(box_areas, 2)])
    assume(abs(mean_ratio - 0.5) > 1e-9)
    attributes = compute_attributes(create_trajectory(len(box_areas), box_area=box_areas))
    assert ("scale variation" in attributes) == (mean_ratio < 0.5)
