"""Inspect dataset configs, including those of wrappers such as ``ConcatDataset``."""

from collections.abc import Iterator
from typing import Any

from mmseg.registry import DATASETS

from .polyp import PolypDataset


def iter_leaf_datasets(dataset_cfg: Any) -> Iterator[Any]:
    """Yield the configs in ``dataset_cfg`` that wrap no other dataset."""
    if "dataset" in dataset_cfg:
        yield from iter_leaf_datasets(dataset_cfg["dataset"])
    elif dataset_cfg.get("datasets") is not None:
        for child_cfg in dataset_cfg["datasets"]:
            yield from iter_leaf_datasets(child_cfg)
    else:
        yield dataset_cfg


def is_polyp_dataset(dataset_cfg: Any) -> bool:
    """Return whether ``dataset_cfg`` configures ``PolypDataset`` or a subclass."""
    dataset_class = dataset_cfg["type"]
    if isinstance(dataset_class, str):
        dataset_class = DATASETS.get(dataset_class)
    return isinstance(dataset_class, type) and issubclass(dataset_class, PolypDataset)
