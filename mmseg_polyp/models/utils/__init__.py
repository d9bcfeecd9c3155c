"""Layers and functions that the models share."""

from .cma import CMA
from .cma_layers import DecoderBlock, FeedbackProjection, ReceptiveFieldBlock
from .logits import compute_foreground_logit, get_input_size, resize_bilinear
from .segmentor import get_final_head, get_threshold

__all__ = [
    "CMA",
    "DecoderBlock",
    "FeedbackProjection",
    "ReceptiveFieldBlock",
    "compute_foreground_logit",
    "get_final_head",
    "get_input_size",
    "get_threshold",
    "resize_bilinear",
]
