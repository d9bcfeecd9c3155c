import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from mmseg_polyp.streaming import TrackIdAssigner


def draw_bars(*column_ranges, top=40):
    mask = np.zeros((128, 128), bool)
    for start, stop in column_ranges:
        mask[top : top + 12, start:stop] = True
    return mask


def assign_ids(masks, cut_index=None):
    """Return the set of track ids in each of ``masks``, at 25 frames per second."""
    assigner = TrackIdAssigner()
    id_sets = []
    for index, mask in enumerate(masks):
        track_id_map = assigner.assign_ids(mask, index / 25, is_scene_cut=index == cut_index)
        id_sets.append(set(track_id_map[mask].tolist()) if mask.any() else set())
    return id_sets


@given(st.integers(20, 90), st.integers(1, 10), st.integers(-25, 25))
def test_id_holds_through_short_split_of_moving_polyp(split_column, frame_count, displacement):
    top = 40 + displacement
    split_mask = draw_bars((10, split_column), (split_column + 12, 115), top=top)
    masks = [draw_bars((10, 115)), *[split_mask] * frame_count, draw_bars((10, 115), top=top)]
    assert assign_ids(masks) == [{1}] * len(masks)


def test_fragments_that_stay_apart_become_two_polyps():
    id_sets = assign_ids([draw_bars((10, 115)), *[draw_bars((10, 60), (80, 115))] * 20])
    assert id_sets == [{1}] * 14 + [{1, 2}] * 7


def test_two_polyps_that_touch_keep_their_ids():
    apart_mask = draw_bars((10, 30), (50, 115))
    assigner = TrackIdAssigner()
    masks = apart_mask, draw_bars((10, 115)), apart_mask
    first, merged, last = (assigner.assign_ids(mask)[45, [20, 80]].tolist() for mask in masks)
    assert sorted(first) == [1, 2]
    assert merged == [1, 1]
    assert last == first


def test_fragment_does_not_continue_nearby_track():
    full_mask = draw_bars((10, 115))
    masks = [full_mask | draw_bars((95, 110), top=70), full_mask, draw_bars((10, 80), (95, 115))]
    assert assign_ids(masks) == [{1, 2}, {1}, {1}]


def test_scene_cut_ends_tracks():
    assert assign_ids([draw_bars((10, 40))] * 3, cut_index=2) == [{1}, {1}, {2}]
