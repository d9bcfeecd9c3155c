"""A data preprocessor that augments training batches on the device."""

from collections.abc import Sequence
from typing import Any

import torch
from mmengine.structures import PixelData
from mmseg.models import SegDataPreProcessor
from mmseg.registry import MODELS

from mmseg_polyp.errors import ConfigError

from ..batch_augments import BatchAugmentSequence
from ..utils.normalization import normalize_images


@MODELS.register_module()
class PolypDataPreProcessor(SegDataPreProcessor):
    """``SegDataPreProcessor`` that augments each training batch on the model's device.

    The training pipeline then only has to load images of one size, which are not padded. In
    validation, testing and saved models, this is a plain ``SegDataPreProcessor``.

    Args:
        batch_augments: The configs of the augmentations, such as ``BatchRandomWarp``.
        **kwargs: Arguments of ``SegDataPreProcessor``.
    """

    def __init__(self, batch_augments: Sequence[dict] = (), **kwargs: Any):
        super().__init__(**kwargs)
        self.augments = BatchAugmentSequence(batch_augments)

    def forward(self, data: dict, training: bool = False) -> dict[str, Any]:
        """Return the (B, 3, H, W) network ``inputs`` and the ``data_samples`` of a batch.

        Args:
            data: ``inputs``, B (3, H, W) BGR images with values in [0, 255], and ``data_samples``.
            training: Whether to augment.
        """
        if not training:
            return super().forward(data, training)
        image_shapes = {tuple(image.shape) for image in data["inputs"]}
        if len(image_shapes) > 1:
            raise ConfigError(
                f"PolypDataPreProcessor requires images of one size, got {sorted(image_shapes)}: "
                "resize them in the training pipeline"
            )
        data = self.cast_data(data)
        data_samples = data["data_samples"]
        images = torch.stack(list(data["inputs"])).flip(1) / 255
        labels = torch.stack([sample.gt_sem_seg.data for sample in data_samples])
        images, labels = self.augments(images, labels, data_samples)
        for sample, sample_labels in zip(data_samples, labels.long(), strict=True):
            sample.gt_sem_seg = PixelData(data=sample_labels)
        return dict(inputs=normalize_images(self, images), data_samples=data_samples)
