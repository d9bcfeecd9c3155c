"""The intermediate representation that the reader of every format produces."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mmseg_polyp.errors import DatasetError

from ..records import FrameRecord

# (width, height) in pixels.
type ImageSize = tuple[int, int]
type MaskRasterizer = Callable[[LabelSelection, ImageSize], Raster]


class ImportParameterError(DatasetError):
    """An error that the user fixes by setting a parameter of ``AnnotationImporter``.

    Args:
        message: The error and its fix.
        parameters: The parameters that ``message`` names, so that a CLI can add their flags.
    """

    def __init__(self, message: str, parameters: Sequence[str] = ()):
        super().__init__(message)
        self.parameters = parameters


class LabelSelection(NamedTuple):
    """The normalized labels that count as polyp, and those that are declared not to."""

    polyp: set[str]
    background: set[str]


class Raster(NamedTuple):
    """The rasterized annotations of one image.

    Attributes:
        mask: The (H, W) boolean polyp mask, or None if there is nothing to draw.
        labels: The labels that occur in the image.
    """

    mask: np.ndarray | None
    labels: set[str]


@dataclass
class AnnotatedImage:
    """One image, and the function that produces its mask.

    Attributes:
        name: A relative path without a suffix.
        image: The file, its content, or None if it was not found.
        rasterize_mask: None if the image is unlabeled, whatever the options.
        is_reviewed: Whether the source shows that someone finished the image, so that it is
            polyp-free if it has no annotation. Most tools also list images that nobody opened.
        tags: The normalized labels of the whole image, such as ``no polyp``.
        applies_rotation_tag: Whether the annotation tool applies the EXIF orientation of the image.
        video: The video that the image is a frame of, if the source states that.
        frame_number: The number of the frame in its video, if it is known.
        metadata: The split, subset, clip and patient, if the source states them.
    """

    name: str
    image: Path | bytes | None
    rasterize_mask: MaskRasterizer | None
    is_reviewed: bool = False
    tags: set[str] = field(default_factory=set)
    applies_rotation_tag: bool = False
    video: str = ""
    frame_number: int | None = None
    metadata: FrameRecord = field(default_factory=lambda: FrameRecord("", ""))


@dataclass
class Annotations:
    """The contents of an annotation source.

    Attributes:
        items: The images.
        labels: The normalized names of the labels in use, or None if labels are pixel values.
        warnings: Messages for the user.
        unused_labels: The labels that are declared, but that no annotation has.
    """

    items: list[AnnotatedImage]
    labels: set[str] | None
    warnings: list[str] = field(default_factory=list)
    unused_labels: set[str] = field(default_factory=set)


def read_json(path: Path) -> Any:
    """Parse a JSON file. The parser takes bytes, and detects UTF-8, UTF-16 and UTF-32."""
    try:
        return json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise DatasetError(f"{path} is not JSON: {error}") from error


def parse_integer(value: Any, field_name: str) -> int:
    """Parse an integer that an exporter may have written as ``96.0`` or ``"96"``."""
    try:
        if float(value).is_integer():
            return int(float(value))
    except TypeError, ValueError, OverflowError:
        pass
    raise ValueError(f"{field_name} must be an integer, got {value!r:.40}")


def parse_image_size(width: Any, height: Any) -> ImageSize | None:
    """Parse the size that a source states. Exporters write null or 0 if they do not know it."""
    if not width or not height:
        return None
    return parse_integer(width, "width"), parse_integer(height, "height")


def require_image_size(stated_size: ImageSize | None, image_size: ImageSize, name: object) -> None:
    """Raise ``DatasetError`` if the annotations of ``name`` were made for another size."""
    if stated_size and stated_size != image_size:
        raise DatasetError(
            f"the annotations of {name} do not fit: their width and height are {stated_size[0]} x "
            f"{stated_size[1]}, but the image is {image_size[0]} x {image_size[1]}"
        )


@contextmanager
def translate_schema_errors(record: object) -> Iterator[None]:
    """Convert the exceptions that a malformed ``record`` causes to ``DatasetError``."""
    try:
        yield
    except KeyError as error:
        raise DatasetError(f"{record}: {error} is missing") from error
    except (TypeError, ValueError, AttributeError, IndexError, OverflowError) as error:
        raise DatasetError(f"{record}: {error}") from error
    except RuntimeError as error:
        raise DatasetError(f"{record} is malformed: {error}") from error
