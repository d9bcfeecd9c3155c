"""Locate the endoscope's field of view on a screen that also shows text and thumbnails."""

from .field_of_view import (
    BACKGROUND_LOGIT,
    FieldOfView,
    FieldOfViewDetector,
    ViewOption,
    detect_field_of_view,
    parse_view_option,
)
from .grid import Box
from .still_images import detect_fields_of_view, redact_image

__all__ = [
    "BACKGROUND_LOGIT",
    "Box",
    "FieldOfView",
    "FieldOfViewDetector",
    "ViewOption",
    "detect_field_of_view",
    "detect_fields_of_view",
    "parse_view_option",
    "redact_image",
]
