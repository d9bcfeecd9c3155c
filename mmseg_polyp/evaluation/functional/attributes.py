"""The attributes of the SUN-SEG benchmark that follow from ground-truth masks."""

from typing import NamedTuple

import numpy as np

SMALL_OBJECT = "small object"
LARGE_OBJECT = "large object"
FAST_MOTION = "fast motion"
SCALE_VARIATION = "scale variation"
COMPUTED_ATTRIBUTES = (SMALL_OBJECT, LARGE_OBJECT, FAST_MOTION, SCALE_VARIATION)

MAX_SMALL_AREA_FRACTION = 0.05
MIN_LARGE_BOX_FRACTION = 0.15
MIN_FAST_DISPLACEMENT = 20
MAX_VARYING_AREA_RATIO = 0.5


class PolypTrajectory(NamedTuple):
    """The non-empty masks of a clip in temporal order, or of a still. Each field is (N,) pixels.

    Attributes:
        position: The index of each frame in its clip.
        frame_area: The width times the height of the mask.
        area: The foreground area.
        box_area: The area of the bounding box of the foreground.
        centroid_x: The mean column of the foreground.
        centroid_y: The mean row of the foreground.
    """

    position: np.ndarray
    frame_area: np.ndarray
    area: np.ndarray
    box_area: np.ndarray
    centroid_x: np.ndarray
    centroid_y: np.ndarray


def compute_attributes(trajectory: PolypTrajectory) -> list[str]:
    """Return the ``COMPUTED_ATTRIBUTES`` of one clip or still with at least one non-empty mask."""
    frame_count = len(trajectory.area)
    attributes = []
    if (trajectory.area / trajectory.frame_area).mean() < MAX_SMALL_AREA_FRACTION:
        attributes.append(SMALL_OBJECT)
    if (trajectory.box_area / trajectory.frame_area).mean() > MIN_LARGE_BOX_FRACTION:
        attributes.append(LARGE_OBJECT)
    if frame_count < 2:
        return attributes

    displacements = np.hypot(np.diff(trajectory.centroid_x), np.diff(trajectory.centroid_y))
    # Across a gap, the polyp was out of view or unlabeled, so its path is unknown.
    displacements = displacements[np.diff(trajectory.position) == 1]
    if len(displacements) and displacements.mean() > MIN_FAST_DISPLACEMENT:
        attributes.append(FAST_MOTION)
    # The sum over all pairs of the smaller area divided by the larger one.
    box_areas = np.sort(trajectory.box_area)
    ratio_sum = (np.cumsum(box_areas)[:-1] / box_areas[1:]).sum()
    if ratio_sum / (frame_count * (frame_count - 1) / 2) < MAX_VARYING_AREA_RATIO:
        attributes.append(SCALE_VARIATION)
    return attributes
