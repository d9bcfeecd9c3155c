"""Convert checkpoints to model files. Each source of third-party weights has one module."""

from .base import BaseConverter
from .cmsa_net import CMSANetConverter
from .convert import convert_checkpoint
from .ssformer import SSFormerConverter

__all__ = ["BaseConverter", "CMSANetConverter", "SSFormerConverter", "convert_checkpoint"]
