"""The image of a polyp's best frame for the report. Its contour is stored apart from the pixels."""

from typing import NamedTuple

import cv2
import numpy as np

from mmseg_polyp.fileio.images import encode_image
from mmseg_polyp.visualization.drawing import create_thumbnail, find_contours

from .polyps import Polyp
from .prediction import Prediction

THUMBNAIL_SIZE = 360
JPEG_QUALITY = 80
CONTOUR_TOLERANCE = 0.5  # In pixels of the thumbnail.


class PolypThumbnail(NamedTuple):
    """The tissue of one field of view, without marks, and the contours of one polyp in it.

    Attributes:
        jpeg: The encoded image.
        width: Its width in pixels.
        height: Its height in pixels.
        svg_path: The contours as the data of an SVG path, in pixels of the thumbnail.
    """

    jpeg: bytes
    width: int
    height: int
    svg_path: str

    @classmethod
    def from_polyp(cls, prediction: Prediction, polyp: Polyp, mask: np.ndarray) -> PolypThumbnail:
        """Create the thumbnail of ``polyp``, whose ``mask`` is cropped to its box."""
        view = prediction.view
        image = create_thumbnail(view.extract_tissue(prediction.image), THUMBNAIL_SIZE)
        height, width = image.shape[:2]
        scale = np.divide((width, height), (view.box.width, view.box.height))
        offset = (polyp.box.x - view.box.x, polyp.box.y - view.box.y)
        subpaths = []
        for contour in find_contours(mask, offset):
            points = ((contour + 0.5) * scale).astype(np.float32)
            coordinates = cv2.approxPolyDP(points, CONTOUR_TOLERANCE, closed=True).ravel()
            subpaths.append(f"M{' '.join(f'{value:.1f}' for value in coordinates)}Z")
        return cls(encode_image(image, ".jpg", JPEG_QUALITY), width, height, "".join(subpaths))

    @property
    def report_bytes(self) -> int:
        """An upper estimate of the size in the report, which encodes the JPEG as base64."""
        return 2 * len(self.jpeg) + len(self.svg_path)
