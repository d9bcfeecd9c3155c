"""Write a model's masks as COCO polygons, which CVAT and Label Studio can both edit."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from mmseg_polyp.data_index.converters.coco import MODEL_LABELLED_KEY
from mmseg_polyp.data_index.converters.video_frames import format_sample_name
from mmseg_polyp.field_of_view.field_of_view import Box
from mmseg_polyp.fileio.outputs import write_text

from .selection import Candidate

# The tolerance of polygon simplification, as a fraction of the longer side of the view.
SIMPLIFICATION_TOLERANCE = 0.002
# A component below this fraction of the view is quicker to omit than to delete.
MIN_AREA_FRACTION = 0.0005


def extract_polygons(view_mask: np.ndarray, box: Box) -> list[np.ndarray]:
    """Return the simplified (N, 2) outer contours of an (h, w) mask of ``box``, in the frame."""
    contours, _ = cv2.findContours(
        view_mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
    )
    tolerance = SIMPLIFICATION_TOLERANCE * max(view_mask.shape)
    polygons = [cv2.approxPolyDP(contour, tolerance, closed=True)[:, 0] for contour in contours]
    # In COCO, the center of the first pixel is (0.5, 0.5).
    return [
        polygon + np.array([box.x + 0.5, box.y + 0.5])
        for polygon in polygons
        if cv2.contourArea(polygon) > MIN_AREA_FRACTION * box.area
    ]


def get_file_name(candidate: Candidate) -> str:
    """Return the name of the image of ``candidate``, from which an import infers its video."""
    return f"{format_sample_name(candidate.video, candidate.frame_index)}.png"


def write_prelabels(path: Path, candidates: Sequence[Candidate], model_name: str) -> None:
    """Write a COCO file with one annotation per polygon, marked as model-labelled."""
    images = []
    annotations: list[dict[str, Any]] = []
    for image_id, candidate in enumerate(candidates, 1):
        images.append(
            dict(
                id=image_id,
                file_name=get_file_name(candidate),
                width=candidate.view.frame.width,
                height=candidate.view.frame.height,
                time=candidate.timestamp,
                uncertainty=candidate.uncertainty,
            )
        )
        for polygon in candidate.polygons:
            annotations.append(
                dict(
                    id=len(annotations) + 1,
                    image_id=image_id,
                    category_id=1,
                    segmentation=[polygon.ravel().tolist()],
                    area=cv2.contourArea(polygon.astype(np.float32)),
                    bbox=[*polygon.min(axis=0).tolist(), *np.ptp(polygon, axis=0).tolist()],
                    iscrowd=0,
                    attributes={MODEL_LABELLED_KEY: True},
                )
            )
    description = f"Model-labelled by {model_name}. Correct these pre-labels before training."
    content = dict(
        info={"description": description, MODEL_LABELLED_KEY: True},
        licenses=[],
        categories=[dict(id=1, name="polyp", supercategory="")],
        images=images,
        annotations=annotations,
    )
    write_text(path, json.dumps(content))
