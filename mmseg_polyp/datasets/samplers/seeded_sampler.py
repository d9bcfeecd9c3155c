"""A training sampler that makes augmentation independent of worker processes and of resuming."""

import logging
from collections.abc import Iterator

from mmengine.dist import get_rank, sync_random_seed
from mmengine.logging import print_log
from mmseg.registry import DATA_SAMPLERS
from torch.utils.data import Dataset, Sampler

from ..seeding import SeededIndex, derive_seed


@DATA_SAMPLERS.register_module()
class SeededSampler(Sampler):
    """Yield each index of another sampler as an ``(index, seed)`` pair.

    The seed depends only on the run's seed, the rank, the epoch and the position in the epoch.
    :class:`PolypDataset` accepts such pairs. Wrap any other dataset in :class:`SeededDataset`;
    otherwise this sampler logs a warning and yields the indices without seeds.

    Args:
        dataset: The dataset. The runner passes it.
        sampler: The config of the wrapped sampler. Defaults to ``DefaultSampler``. Use
            ``dict(type="InfiniteSampler")`` for iteration-based training.
        batch_size: A last batch of one item is padded to two, which batch normalization requires.
            By default ``SeedHook`` passes the data loader's batch size to :meth:`set_batch_size`.
        seed: The seed of the run. The runner passes it.
        shuffle: Whether to shuffle, unless ``sampler`` has its own ``shuffle``.
    """

    def __init__(
        self,
        dataset: Dataset,
        sampler: dict | None = None,
        batch_size: int | None = None,
        seed: int | None = None,
        shuffle: bool = True,
    ):
        self.seed = sync_random_seed() if seed is None else seed
        default_args: dict = dict(dataset=dataset, seed=seed)
        # mmengine's samplers shuffle by default, and a custom sampler may lack this argument.
        if not shuffle:
            default_args["shuffle"] = False
        self.sampler = DATA_SAMPLERS.build(
            sampler or dict(type="DefaultSampler"), default_args=default_args
        )
        self.batch_size = batch_size
        self.epoch = 0
        self.num_yielded = 0
        self.yields_seeds = getattr(dataset, "accepts_seeded_indices", False)
        if not self.yields_seeds:
            print_log(
                f"{type(dataset).__name__} does not accept the seeds of SeededSampler, so a "
                "resumed run will augment differently. Wrap it in "
                "dict(type='SeededDataset', dataset=...)",
                logger="current",
                level=logging.WARNING,
            )
        # mmengine uses skip() only if the sampler has this attribute.
        if hasattr(self.sampler, "skip"):
            self.skip = self._skip_samples

    def __iter__(self) -> Iterator[SeededIndex | int]:
        first_index = None
        for index in self.sampler:
            if first_index is None:
                first_index = index
            yield self._attach_seed(index)
        if self._needs_padding() and first_index is not None:
            yield self._attach_seed(first_index)

    def __len__(self) -> int:
        return len(self.sampler) + 1 if self._needs_padding() else len(self.sampler)

    def set_epoch(self, epoch: int) -> None:
        """Set the epoch, which determines the order and the seeds."""
        if epoch != self.epoch:
            self.epoch = epoch
            self.num_yielded = 0
        self.sampler.set_epoch(epoch)

    def set_batch_size(self, batch_size: int) -> None:
        """Set the batch size for padding, which never changes the number of batches.

        Args:
            batch_size: The data loader's batch size, or 1 if it drops an incomplete last batch.
        """
        self.batch_size = batch_size

    def _needs_padding(self) -> bool:
        return self.batch_size is not None and len(self.sampler) % self.batch_size == 1

    def _skip_samples(self, num_samples: int) -> None:
        """Advance without loading data. mmengine calls this to resume an iteration-based run."""
        self.sampler.skip(num_samples)
        self.num_yielded += num_samples

    def _attach_seed(self, index: int) -> SeededIndex | int:
        self.num_yielded += 1
        if not self.yields_seeds:
            return index
        # SeedHook uses stream 0, so the stream of an epoch is 1 + epoch.
        return index, derive_seed(self.seed, get_rank(), 1 + self.epoch, self.num_yielded)
