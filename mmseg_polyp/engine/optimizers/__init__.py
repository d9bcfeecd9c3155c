"""Optimizer wrappers and optimizer wrapper constructors."""

from .bfloat16_optim_wrapper import BFloat16OptimWrapper
from .layer_decay_constructor import LayerDecayConstructor

__all__ = ["BFloat16OptimWrapper", "LayerDecayConstructor"]
