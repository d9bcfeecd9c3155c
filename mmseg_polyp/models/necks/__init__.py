"""Necks, which adapt a backbone's feature maps to a decode head."""

from .pyramid_neck import PyramidNeck

__all__ = ["PyramidNeck"]
