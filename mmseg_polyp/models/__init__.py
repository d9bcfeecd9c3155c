"""Backbones, necks, decode heads, losses, segmentors and batch augmentations."""

from .backbones import BackboneWeights, TimmEncoder, TransformersEncoder
from .batch_augments import (
    BatchRandomBlur,
    BatchRandomColor,
    BatchRandomCornerBox,
    BatchRandomPaste,
    BatchRandomWarp,
)
from .data_preprocessors import PolypDataPreProcessor
from .decode_heads import BinaryHead, CMAHead, PLDHead, VideoHead
from .losses import PolypBCELoss, PolypDiceLoss, PolypIoULoss, PolypPeakLoss
from .necks import PyramidNeck
from .segmentors import DistillEncoderDecoder, PolypTTAModel

__all__ = [
    "BackboneWeights",
    "BatchRandomBlur",
    "BatchRandomColor",
    "BatchRandomCornerBox",
    "BatchRandomPaste",
    "BatchRandomWarp",
    "BinaryHead",
    "CMAHead",
    "DistillEncoderDecoder",
    "PLDHead",
    "PolypBCELoss",
    "PolypDataPreProcessor",
    "PolypDiceLoss",
    "PolypIoULoss",
    "PolypPeakLoss",
    "PolypTTAModel",
    "PyramidNeck",
    "TimmEncoder",
    "TransformersEncoder",
    "VideoHead",
]
