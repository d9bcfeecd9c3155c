"""Progressive resizing of the training images."""

from collections.abc import Sequence
from typing import Any

import torch
from mmengine.hooks import Hook
from mmengine.runner import Runner
from mmseg.registry import HOOKS

from mmseg_polyp.datasets.stacked_batch import is_packed
from mmseg_polyp.utils.resizing import resize_batch


@HOOKS.register_module()
class SmallFirstHook(Hook):
    """Train on downsampled images during the first iterations. Masks keep their size.

    Args:
        size: The (width, height) of the downsampled images.
        share: The fraction of ``max_iters`` during which images are downsampled.
    """

    def __init__(self, size: Sequence[int], share: float):
        self.size = size
        self.iteration_fraction = share

    def before_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None) -> None:
        """Replace the (3, H, W) images in ``data_batch["inputs"]`` with downsampled ones."""
        if runner.iter >= self.iteration_fraction * runner.max_iters:
            return
        if is_packed(data_batch):
            data_batch.images = resize_batch(data_batch.images, self.size)
        else:
            images = torch.stack(data_batch["inputs"])
            data_batch["inputs"] = list(resize_batch(images, self.size))
