"""An evaluation batch sampler that iterates over several videos in parallel."""

from collections.abc import Iterator
from itertools import chain, zip_longest

from mmseg.registry import DATA_SAMPLERS
from torch.utils.data import Sampler

from .whole_video_sampler import WholeVideoSampler, partition_videos


@DATA_SAMPLERS.register_module()
class LaneBatchSampler(Sampler):
    """Partition videos across the slots of a batch. Each batch has the next frame of each slot.

    Args:
        sampler: The sampler that provides this rank's videos. The runner passes it.
        batch_size: The number of batch slots. The runner passes the data loader's.
    """

    def __init__(self, sampler: WholeVideoSampler, batch_size: int):
        self.sampler = sampler
        self.indices_per_slot = [
            list(chain.from_iterable(video_ranges))
            for video_ranges in partition_videos(sampler.video_ranges, batch_size)
        ]

    def __iter__(self) -> Iterator[list[int]]:
        for batch in zip_longest(*self.indices_per_slot):
            yield [index for index in batch if index is not None]

    def __len__(self) -> int:
        return max(map(len, self.indices_per_slot))
