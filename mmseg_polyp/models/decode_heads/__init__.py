"""Decode heads, and the base classes for image heads and video heads."""

from .binary_head import BinaryHead
from .cma_head import CMAHead
from .pld_head import PLDHead
from .video_head import VideoHead

__all__ = ["BinaryHead", "CMAHead", "PLDHead", "VideoHead"]
