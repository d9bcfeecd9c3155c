"""Seeding that depends only on the seed of a run and on its progress.

A resumed run therefore ends with the same weights as an uninterrupted one, with any number of
worker processes. Saving generator states could not achieve that for the worker processes.
"""

import random

import numpy as np
import torch

type SeededIndex = tuple[int, int]
"""An ``(index, seed)`` pair from ``SeededSampler``."""


def derive_seed(*entropy: int) -> int:
    """Derive a 32-bit seed from non-negative integers."""
    return int(np.random.SeedSequence(entropy).generate_state(1)[0])


def seed_cpu_generators(seed: int) -> None:
    """Seed the global generators of ``random`` and NumPy, and torch's CPU generator."""
    random.seed(seed)
    np.random.seed(seed)
    torch.default_generator.manual_seed(seed)


def apply_seeded_index(index: SeededIndex | int) -> int:
    """Return the dataset index. If ``index`` includes a seed, first seed the CPU generators."""
    if not isinstance(index, tuple):
        return index
    dataset_index, seed = index
    seed_cpu_generators(seed)
    return dataset_index
