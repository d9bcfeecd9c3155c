from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmseg_polyp.data_index import find_source, index_dataset
from mmseg_polyp.data_index.layouts.sun_seg import get_frame_sort_key

# In temporal order, which is not their natural order.
FRAME_STEMS = [
    "case_M_20181001_0U62372_1_002_002-1_a2_ayy_image0009",
    "case_M_20181001_0U62372_1_001_002-1_a10_ayy_image0001",
    "case_M_20181001_0U62372_1_001_002-1_a10_axx_image0002",
    "case_M_20180901_0U62372_1_001_003-1_a1_ayy_image0001",
]


@pytest.fixture
def clip_root():
    for directory in (Path("d/Frame/case1"), Path("d/GT/case1")):
        directory.mkdir(parents=True)
        for stem in FRAME_STEMS:
            (directory / f"{stem}.png").touch()
    return Path("d")


def test_dataset_frames_are_sorted_by_counters(clip_root):
    assert [frame.name for frame in index_dataset(clip_root).frames] == FRAME_STEMS


def test_prediction_input_is_sorted_by_counters(clip_root):
    [clip] = find_source(clip_root).clips
    assert [image.name for image in clip.images] == FRAME_STEMS


def test_other_names_are_sorted_naturally():
    assert sorted(["f10", "F3", "f2"], key=get_frame_sort_key) == ["f2", "F3", "f10"]


@given(
    st.lists(st.tuples(st.integers(1, 120), st.integers(1, 120), st.integers(1, 120)), unique=True)
)
def test_sort_key_orders_by_three_counters(counters):
    # The leading number decreases as the counters increase, so natural order would be wrong.
    def format_stem(values):
        group, part, image = values
        return f"case_M_{999 - group}_0U62_1_005_{group:03}-1_a{part}_ayy_image{image:04}"

    expected = list(map(format_stem, sorted(counters)))
    assert sorted(map(format_stem, counters), key=get_frame_sort_key) == expected
