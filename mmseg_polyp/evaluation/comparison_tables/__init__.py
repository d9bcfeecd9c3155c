"""The tables of ``compare``, one a module."""

from .attributes import build_attributes_table
from .datasets import COST_COLUMNS, build_datasets_table
from .details import build_details_table
from .differences import build_differences_table
from .events import build_events_table

__all__ = [
    "COST_COLUMNS",
    "build_attributes_table",
    "build_datasets_table",
    "build_details_table",
    "build_differences_table",
    "build_events_table",
]
