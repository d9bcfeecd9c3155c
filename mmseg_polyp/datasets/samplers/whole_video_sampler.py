"""An evaluation sampler that assigns entire videos to ranks."""

import heapq
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

from mmengine.dist import get_dist_info
from mmseg.registry import DATA_SAMPLERS
from torch.utils.data import Dataset, Sampler


@DATA_SAMPLERS.register_module()
class WholeVideoSampler(Sampler):
    """Assign each video to one rank, and yield its frames in temporal order, without padding.

    ``DefaultSampler`` would distribute the frames of a video across ranks, and repeat some of them.
    A still image is a video of one frame.

    Args:
        dataset: The dataset. The runner passes it.
        seed: Unused. The runner passes it to every sampler.
    """

    def __init__(self, dataset: Dataset, seed: int | None = None):
        rank, world_size = get_dist_info()
        self.video_ranges = partition_videos(get_video_ranges(dataset), world_size)[rank]

    def __iter__(self) -> Iterator[int]:
        return chain.from_iterable(self.video_ranges)

    def __len__(self) -> int:
        return sum(map(len, self.video_ranges))


def get_video_ranges(dataset: Any) -> list[range]:
    """Return the indices of each video of ``dataset``, which may be a ``ConcatDataset``.

    In mmseg's own datasets, each item is a video of one frame.
    """
    if hasattr(dataset, "get_video_ranges"):
        return dataset.get_video_ranges()
    if not hasattr(dataset, "cumulative_sizes"):
        return [range(index, index + 1) for index in range(len(dataset))]
    offsets = [0, *dataset.cumulative_sizes[:-1]]
    return [
        range(offset + video_range.start, offset + video_range.stop)
        for child_dataset, offset in zip(dataset.datasets, offsets, strict=True)
        for video_range in get_video_ranges(child_dataset)
    ]


def partition_videos(video_ranges: Sequence[range], num_buckets: int) -> list[list[range]]:
    """Partition videos greedily, longest first, into ``num_buckets`` of similar frame count."""
    buckets: list[list[range]] = [[] for _ in range(num_buckets)]
    size_heap = [(0, bucket_index) for bucket_index in range(num_buckets)]
    for video_range in sorted(video_ranges, key=len, reverse=True):
        frame_count, bucket_index = size_heap[0]
        buckets[bucket_index].append(video_range)
        heapq.heapreplace(size_heap, (frame_count + len(video_range), bucket_index))
    return buckets
