"""Augmentations of a training batch on its device.

They draw their parameters on the device and never branch on a value, so a CUDA graph can capture
them. The transforms of torchvision and kornia draw their parameters on the host.
"""

from .base import BatchAugment, BatchAugmentSequence
from .batch_random_blur import BatchRandomBlur
from .batch_random_color import BatchRandomColor
from .batch_random_corner_box import BatchRandomCornerBox
from .batch_random_paste import BatchRandomPaste
from .batch_random_warp import BatchRandomWarp

__all__ = [
    "BatchAugment",
    "BatchAugmentSequence",
    "BatchRandomBlur",
    "BatchRandomColor",
    "BatchRandomCornerBox",
    "BatchRandomPaste",
    "BatchRandomWarp",
]
