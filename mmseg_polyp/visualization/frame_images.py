"""The image, the ground truth and the prediction of a scored frame, read from their files."""

from pathlib import Path

import cv2
import numpy as np

from mmseg_polyp.errors import PolypError
from mmseg_polyp.evaluation.functional.frame_metrics import HAS_FOREGROUND_KEY
from mmseg_polyp.evaluation.prediction_index import MASK_DIRECTORY_NAME, PROBABILITY_DIRECTORY_NAME
from mmseg_polyp.evaluation.protocols import FrameResult
from mmseg_polyp.field_of_view import redact_image
from mmseg_polyp.fileio.images import read_image
from mmseg_polyp.fileio.masks import read_mask, read_probability_map

from . import drawing

ERROR_MAP_LEGEND = {
    "true positive": drawing.POLYP_COLOR,
    "false negative": drawing.FALSE_NEGATIVE_COLOR,
    "false positive": drawing.FALSE_POSITIVE_COLOR,
}


def read_tissue_and_mask(frame: FrameResult, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Read the (H, W, 3) tissue and the (H, W) boolean ground truth, with max(H, W) = ``size``.

    Everything but tissue is black, since the screen may identify the patient. A frame that was
    scored without its image is black.
    """
    mask = read_mask(Path(frame.mask_path)) * np.uint8(255) if frame.mask_path else None
    if frame.image_path:
        image = redact_image(read_image(Path(frame.image_path)))
    elif mask is not None:
        image = np.zeros((*mask.shape, 3), np.uint8)
    else:
        raise PolypError(f"the frame {frame.stem} was scored with no image file and no mask file")
    image = drawing.create_thumbnail(image, size)
    if mask is None:
        return image, np.zeros(image.shape[:2], bool)
    return image, _resize_mask(mask, image.shape[:2])


def read_pred_mask(frame: FrameResult, shape: tuple[int, ...]) -> np.ndarray:
    """Read the boolean mask that the deployed metrics of ``frame`` scored, resized to ``shape``."""
    if not frame.prediction_path:
        raise PolypError(
            f"no prediction of the frame {frame.stem} was saved: run `test` with --out"
        )
    path = Path(frame.prediction_path)
    for parent in path.parents:
        if parent.name != PROBABILITY_DIRECTORY_NAME:
            continue
        # `test` and `predict` binarize at the model's threshold, which need not be 0.5.
        mask_path = parent.with_name(MASK_DIRECTORY_NAME) / path.relative_to(parent)
        if mask_path.exists():
            return _resize_mask(read_probability_map(mask_path), shape)
    prediction = read_probability_map(path)
    if frame.values.get(HAS_FOREGROUND_KEY) and prediction.max() == 1:
        # mmseg saves masks as 0 and 1.
        prediction = prediction * np.uint8(255)
    return _resize_mask(prediction, shape)


def _resize_mask(mask: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    return cv2.resize(mask, shape[::-1]) > 127
