"""Resize frames and upsample masks on the device that runs the network."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from mmseg_polyp.checkpoint.preprocessing import GeometricOperation
from mmseg_polyp.utils.resizing import convert_to_tensor
from mmseg_polyp.utils.tensor_resizing import TENSOR_RESIZE_FACTORIES

# The filters of this many frame sizes stay on the device.
MAX_CACHED_RESIZE_COUNT = 16


class DeviceResizer:
    """The two full-resolution steps of a frame, as tensor code. It is thread-safe.

    Args:
        device: The torch device's name.
        align_corners: The segmentor's ``align_corners``, used for upsampling.
    """

    def __init__(self, device: str, align_corners: bool):
        self._device = torch.device(device)
        self._align_corners = align_corners
        self._get_resize = lru_cache(MAX_CACHED_RESIZE_COUNT)(
            lambda mode, *args: TENSOR_RESIZE_FACTORIES[mode](*args)
        )

    def resize_image(self, image: np.ndarray, operation: GeometricOperation) -> Tensor:
        """Upload an (H, W, 3) uint8 ``image``, and resize it to an (h, w, 3) uint8 tensor."""
        height, width = image.shape[:2]
        resize = self._get_resize(operation.mode, (width, height), operation.size, self._device)
        resized = resize(convert_to_tensor(image).to(self._device).permute(2, 0, 1))
        return resized.permute(1, 2, 0).to(torch.uint8, memory_format=torch.contiguous_format)

    def upsample_mask(
        self, logits: np.ndarray, size: Sequence[int], logit_threshold: float
    ) -> np.ndarray:
        """Return where (h, w) ``logits``, upsampled to ``size``, exceed ``logit_threshold``."""
        return self.compute_mask(logits, size, logit_threshold).cpu().numpy()

    def compute_mask(
        self, logits: np.ndarray, size: Sequence[int], logit_threshold: float
    ) -> Tensor:
        """Compute the (height, width) result of :meth:`upsample_mask`, on the device."""
        batch = convert_to_tensor(logits).to(self._device)[None, None]
        upsampled = F.interpolate(
            batch, (size[1], size[0]), mode="bilinear", align_corners=self._align_corners
        )
        return upsampled[0, 0] > logit_threshold
