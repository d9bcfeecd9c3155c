"""Per-iteration seeding of the random number generators."""

from typing import Any

import torch
from mmengine.hooks import Hook
from mmengine.runner import Runner
from mmseg.registry import HOOKS

from mmseg_polyp.datasets import SeededSampler
from mmseg_polyp.datasets.seeding import derive_seed, seed_cpu_generators

# SeededSampler derives its seeds from stream 1 + epoch, so the two never coincide.
MODEL_SEED_STREAM = 0


@HOOKS.register_module()
class SeedHook(Hook):
    """Seed each training iteration from the run's seed, the rank and the iteration index.

    This determines the model's randomness, such as dropout, and ``SeededSampler`` determines the
    augmentation. A resumed run therefore ends with the same weights as an uninterrupted one, for
    any ``num_workers``. Saving the generators' states could not achieve that for worker processes.
    """

    def before_train(self, runner: Runner) -> None:
        """Pass the batch size to a ``SeededSampler``, which pads a last batch of one sample."""
        dataloader = runner.train_dataloader
        if isinstance(dataloader.sampler, SeededSampler):
            dataloader.sampler.set_batch_size(1 if dataloader.drop_last else dataloader.batch_size)

    def before_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None) -> None:
        """Seed the generators of Python, NumPy and every torch device."""
        seed = derive_seed(runner.seed, runner.rank, MODEL_SEED_STREAM, runner.iter)
        seed_cpu_generators(seed)
        torch.manual_seed(seed)
