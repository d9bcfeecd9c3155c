"""Accessors that work on both ``EncoderDecoder`` and ``CascadeEncoderDecoder``."""

from mmseg.models import EncoderDecoder
from mmseg.models.decode_heads.decode_head import BaseDecodeHead
from torch import nn

DEFAULT_THRESHOLD = 0.5


def get_final_head(segmentor: EncoderDecoder) -> BaseDecodeHead:
    """Return the decode head that produces the prediction: the last head of a cascade."""
    heads = segmentor.decode_head
    return heads[-1] if isinstance(heads, nn.ModuleList) else heads


def get_threshold(segmentor: EncoderDecoder) -> float:
    """Return the probability above which a pixel is foreground.

    mmseg's heads with two logits have no threshold, and get ``DEFAULT_THRESHOLD``.
    """
    threshold = get_final_head(segmentor).threshold
    return DEFAULT_THRESHOLD if threshold is None else threshold
