"""The interface of a batch augmentation, and its source of random parameters."""

from collections.abc import Sequence

import torch
from mmseg.registry import MODELS
from mmseg.utils import SampleList
from torch import Tensor, nn

from ..decode_heads.video_head import group_clips


class ClipRandom:
    """Draws one random value per frame of a batch. The frames of a clip get the same value.

    Args:
        data_samples: The B data samples of the batch, whose metainfo defines the clips.
        device: The device of the drawn tensors.

    Attributes:
        clip_starts: (B,) the batch index of the first frame of each frame's clip.
        is_still: (B,) whether each frame is a clip of length 1.
    """

    def __init__(self, data_samples: SampleList, device: torch.device):
        clip_lengths = []
        clip_starts = []
        group_start = 0
        for frame_count, clip_length, _ in group_clips(data_samples):
            positions = torch.arange(frame_count, device=device)
            clip_starts.append(group_start + positions - positions % clip_length)
            clip_lengths.append(torch.full_like(positions, clip_length))
            group_start += frame_count
        self.clip_starts = torch.cat(clip_starts)
        self.is_still = torch.cat(clip_lengths) == 1

    def draw_uniform(self, low: float, high: float, shape: Sequence[int] = (1, 1, 1)) -> Tensor:
        """Return (B, *shape) values from the uniform distribution on [low, high)."""
        values = torch.rand(len(self.clip_starts), *shape, device=self.clip_starts.device)
        return low + (high - low) * values.index_select(0, self.clip_starts)

    def draw_flags(self, prob: float) -> Tensor:
        """Return (B, 1, 1, 1) booleans that are True with probability ``prob``."""
        return self.draw_uniform(0, 1) < prob


class BatchAugment(nn.Module):
    """The base class of the augmentations."""

    def forward(self, images: Tensor, labels: Tensor, random: ClipRandom) -> tuple[Tensor, Tensor]:
        """Return the augmented images and labels, with unchanged shapes and dtypes.

        Args:
            images: (B, 3, H, W) float32 RGB in [0, 1].
            labels: (B, 1, H, W) integer labels.
            random: The source of the parameters that the frames of a clip share.
        """
        raise NotImplementedError


class BatchAugmentSequence(nn.ModuleList):
    """Applies augmentations in order, in float32.

    Args:
        configs: The config of each :class:`BatchAugment`.
    """

    def __init__(self, configs: Sequence[dict]):
        super().__init__(MODELS.build(config) for config in configs)

    def forward(
        self, images: Tensor, labels: Tensor, data_samples: SampleList
    ) -> tuple[Tensor, Tensor]:
        """Augment the ``images`` and ``labels`` of :meth:`BatchAugment.forward`."""
        random = ClipRandom(data_samples, images.device)
        # In 16 bits, the sampling grids would be off by whole pixels.
        with torch.autocast(images.device.type, enabled=False):
            for augment in self:
                images, labels = augment(images, labels, random)
        return images, labels


def get_pixel_centers(length: int, device: torch.device) -> Tensor:
    """Return the (length,) coordinates of the pixel centers on an axis that spans [-1, 1]."""
    return (2 * torch.arange(length, device=device) + 1) / length - 1
