"""A training batch that is stored as two tensors."""

from collections import UserDict
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import torch
from mmengine.structures import PixelData
from mmseg.structures import SegDataSample
from torch import Tensor
from torch.utils.data import default_collate


class StackedBatch(UserDict):
    """A batch that crosses process and device boundaries as one image tensor and one label tensor.

    ``TrainStepHook`` reads the attributes. Any other code reads the batch as a mapping, which
    unpacks it into the ``inputs`` and ``data_samples`` that ``pseudo_collate`` would return.

    Args:
        images: (B, 3, H, W) in the pipeline's dtype, usually uint8.
        labels: (B, 1, H', W') uint8, an eighth of the size of mmseg's int64 labels.
        metainfos: The metainfo of each of the B data samples.
    """

    def __init__(self, images: Tensor, labels: Tensor, metainfos: Sequence[dict]):
        self.images = images
        self.labels = labels
        self.metainfos = metainfos

    @cached_property
    def data(self) -> dict[str, Any]:  # type: ignore[override]
        """The unpacked batch, on which ``UserDict`` implements the mapping."""
        return dict(inputs=list(self.images), data_samples=self.build_data_samples())

    def build_data_samples(self) -> list[SegDataSample]:
        """Return new data samples with int64 labels, on the device of ``labels``."""
        return [
            SegDataSample(gt_sem_seg=PixelData(data=labels), metainfo=metainfo)
            for labels, metainfo in zip(self.labels.long(), self.metainfos, strict=True)
        ]

    def pin_memory(self) -> StackedBatch:
        """Return the batch in page-locked memory. ``DataLoader(pin_memory=True)`` calls this."""
        return StackedBatch(self.images.pin_memory(), self.labels.pin_memory(), self.metainfos)

    def to(self, device: torch.device) -> StackedBatch:
        """Return the batch on ``device``. A copy to a GPU does not block the host."""
        is_upload = device.type == "cuda" and self.images.is_cpu
        source = self.pin_memory() if is_upload else self
        images = source.images.to(device, non_blocking=is_upload)
        labels = source.labels.to(device, non_blocking=is_upload)
        return StackedBatch(images, labels, self.metainfos)


def is_packed(batch: Any) -> bool:
    """Return whether ``batch`` is a ``StackedBatch`` that has not been accessed as a mapping.

    After such an access, a hook may have modified the mapping, so the attributes may be stale.
    """
    return isinstance(batch, StackedBatch) and "data" not in vars(batch)


def pack_batch(batch: Any) -> StackedBatch | None:
    """Convert a batch of ``pseudo_collate``, or return None if that would lose information."""
    if is_packed(batch):
        return batch
    if not isinstance(batch, Mapping) or set(batch) != {"inputs", "data_samples"}:
        return None
    images, samples = list(batch["inputs"]), batch["data_samples"]
    for sample in samples:
        if type(sample) is not SegDataSample or sample.keys() != ["gt_sem_seg"]:
            return None
    labels = [sample.gt_sem_seg.data for sample in samples]
    if not (_are_stackable(images) and _are_stackable(labels) and all(map(_fits_uint8, labels))):
        return None
    # In a worker process, default_collate stacks directly into shared memory.
    return StackedBatch(
        default_collate(images),
        default_collate([sample_labels.byte() for sample_labels in labels]),
        [sample.metainfo for sample in samples],
    )


def _are_stackable(values: Sequence[Any]) -> bool:
    if not all(isinstance(value, Tensor) and value.ndim == 3 for value in values):
        return False
    return len({(value.shape, value.dtype) for value in values}) == 1


def _fits_uint8(labels: Tensor) -> bool:
    if labels.dtype != torch.int64:
        return False
    minimum, maximum = labels.aminmax()
    return bool(minimum >= 0 and maximum <= 255)
