from itertools import chain
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmseg_polyp.datasets import LaneBatchSampler, WholeVideoSampler
from mmseg_polyp.datasets.samplers import whole_video_sampler


@given(st.lists(st.integers(1, 9), min_size=1, max_size=9), st.integers(1, 4), st.integers(1, 5))
def test_ranks_yield_every_frame_once_in_temporal_order(lengths, world_size, batch_size):
    videos = [range(100 * index, 100 * index + length) for index, length in enumerate(lengths)]
    dataset = SimpleNamespace(get_video_ranges=lambda: videos)
    all_indices = []
    for rank in range(world_size):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(
                whole_video_sampler, "get_dist_info", lambda rank=rank: (rank, world_size)
            )
            sampler = LaneBatchSampler(WholeVideoSampler(dataset), batch_size)
        batches = list(sampler)
        assert len(batches) == len(sampler)
        for batch in batches:
            assert 0 < len({index // 100 for index in batch}) == len(batch) <= batch_size
        rank_indices = list(chain.from_iterable(batches))
        for video in videos:
            assert [index for index in rank_indices if index in video] in ([], list(video))
        all_indices.extend(rank_indices)
    assert sorted(all_indices) == list(chain.from_iterable(videos))
