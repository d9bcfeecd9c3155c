"""A wrapper that makes any dataset accept the indices of ``SeededSampler``."""

from typing import Any

from mmseg.registry import DATASETS
from torch.utils.data import Dataset

from .seeding import SeededIndex, apply_seeded_index


@DATASETS.register_module()
class SeededDataset(Dataset):
    """Seed the augmentation of each item of another dataset, with :class:`SeededSampler`'s seeds.

    Use it around mmseg's datasets and dataset wrappers. :class:`PolypDataset` does not need it.

    Args:
        dataset: The config of the wrapped dataset.
    """

    accepts_seeded_indices = True

    def __init__(self, dataset: dict):
        self.dataset = DATASETS.build(dataset)

    def __getitem__(self, index: SeededIndex | int) -> Any:
        return self.dataset[apply_seeded_index(index)]

    def __len__(self) -> int:
        return len(self.dataset)

    def __getattr__(self, name: str) -> Any:
        # Hooks read the dataset's metainfo, and custom hooks may read any other attribute.
        if name == "dataset" or name.startswith("__"):
            raise AttributeError(name)
        return getattr(self.dataset, name)
