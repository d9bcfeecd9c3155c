"""Segmentors, and wrappers around them."""

from .distill_encoder_decoder import DistillEncoderDecoder
from .polyp_tta_model import PolypTTAModel, validate_tta_model

__all__ = ["DistillEncoderDecoder", "PolypTTAModel", "validate_tta_model"]
