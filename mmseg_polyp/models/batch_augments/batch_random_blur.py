"""Random blur, sharpening and noise for a batch."""

import math

import torch
import torch.nn.functional as F
from mmseg.registry import MODELS
from torch import Tensor

from .base import BatchAugment, ClipRandom

KERNEL_RADIUS = 5
SHARPEN_AMOUNT = 0.7
MAX_NOISE_STD = 0.03


@MODELS.register_module()
class BatchRandomBlur(BatchAugment):
    """Apply motion blur or sharpening, and Gaussian noise.

    Args:
        prob: The probability of blurring with a randomly oriented, elongated Gaussian kernel.
        sharpen_prob: The probability of sharpening with that kernel instead.
        noise_prob: The probability of noise, independent of the other two.
    """

    def __init__(self, prob: float = 0.25, sharpen_prob: float = 0.1, noise_prob: float = 0.25):
        super().__init__()
        self.prob = prob
        self.sharpen_prob = sharpen_prob
        self.noise_prob = noise_prob

    def forward(self, images: Tensor, labels: Tensor, random: ClipRandom) -> tuple[Tensor, Tensor]:
        # With the batch as the channel axis, a depthwise convolution has one kernel per image.
        padded = F.pad(images, (KERNEL_RADIUS,) * 4, mode="replicate").transpose(0, 1).contiguous()
        kernels = _draw_kernels(random, images.device)
        blurred = F.conv2d(padded, kernels, groups=len(images)).transpose(0, 1)

        choice = random.draw_uniform(0, 1)
        blur_weight = (choice < self.prob).float()
        blur_weight = blur_weight.masked_fill(choice >= 1 - self.sharpen_prob, -SHARPEN_AMOUNT)
        images = torch.lerp(images, blurred, blur_weight)

        has_noise = random.draw_flags(self.noise_prob)
        noise_std = random.draw_uniform(0, MAX_NOISE_STD).where(has_noise, 0)
        return (images + noise_std * torch.randn_like(images)).clamp(0, 1), labels


def _draw_kernels(random: ClipRandom, device: torch.device) -> Tensor:
    """Return (B, 1, K, K) anisotropic Gaussian kernels that each sum to 1."""
    x = torch.arange(-KERNEL_RADIUS, KERNEL_RADIUS + 1, device=device)
    y = x[:, None]
    angle = random.draw_uniform(0, math.pi)
    major = (x * angle.cos() + y * angle.sin()) / random.draw_uniform(0.6, 4)
    minor = (y * angle.cos() - x * angle.sin()) / random.draw_uniform(0.5, 1.5)
    kernels = (-(major**2 + minor**2) / 2).exp()
    return kernels / kernels.sum((2, 3), keepdim=True)
