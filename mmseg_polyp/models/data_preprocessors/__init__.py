"""Data preprocessors."""

from .polyp_data_preprocessor import PolypDataPreProcessor

__all__ = ["PolypDataPreProcessor"]
