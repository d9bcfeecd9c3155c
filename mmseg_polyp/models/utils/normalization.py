"""Conversion between RGB images and the input of a segmentor."""

from mmseg.models import SegDataPreProcessor
from torch import Tensor


def normalize_images(preprocessor: SegDataPreProcessor, images: Tensor) -> Tensor:
    """Convert (B, 3, H, W) RGB in [0, 1] to the network input that ``preprocessor`` produces."""
    inputs = 255 * (images if preprocessor._channel_conversion else images.flip(1))
    if preprocessor._enable_normalize:
        inputs = (inputs - preprocessor.mean) / preprocessor.std
    return inputs


def denormalize_inputs(preprocessor: SegDataPreProcessor, inputs: Tensor) -> Tensor:
    """Invert :func:`normalize_images`."""
    if preprocessor._enable_normalize:
        inputs = inputs * preprocessor.std + preprocessor.mean
    return (inputs if preprocessor._channel_conversion else inputs.flip(1)) / 255
