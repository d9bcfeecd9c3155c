"""Adapters for the backbones of other libraries, and strict loading of pretrained weights."""

from .backbone_weights import BackboneWeights
from .pretrained_encoder import PretrainedEncoder
from .timm_encoder import TimmEncoder
from .transformers_encoder import TransformersEncoder

__all__ = ["BackboneWeights", "PretrainedEncoder", "TimmEncoder", "TransformersEncoder"]
