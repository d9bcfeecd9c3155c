"""Choose a model's operating point from its saved logits on validation data."""

from .operating_point import CalibrationLimits, OperatingPoint
from .recording import RecordedFrame
from .report import format_calibration
from .requirements import resolve_limits
from .search import Calibration, TradeOff, search_operating_point

__all__ = [
    "Calibration",
    "CalibrationLimits",
    "OperatingPoint",
    "RecordedFrame",
    "TradeOff",
    "format_calibration",
    "resolve_limits",
    "search_operating_point",
]
