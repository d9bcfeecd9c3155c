"""Separate the field of view from a wallpaper, which ``ScreenLayout`` cannot tell from tissue.

A view is bounded by straight edges, or it moves while the wallpaper is static.
"""

import cv2
import numpy as np

from .background import is_tissue_color
from .grid import Box, fill_convex_hull, reduce_channel_max, scale_box
from .rectangles import MIN_RECTANGLE_AREA, StraightEdges
from .tissue_classifier import compute_tissue_score

MAX_VIEW_COVERAGE = 0.88  # Of the foreground. A larger region leaves no room for a wallpaper.
MIN_VIEW_HEIGHT = 0.5  # As a fraction of the foreground's height.
MIN_SCREEN_ASPECT_RATIO = 1.45  # A wider foreground is more than one view.
MIN_MOTION_CONTRAST = 6  # The intensity change of a cell that is not compression noise.
# A crop of a photograph resembles tissue more often than all of it, so it needs a higher score.
MIN_CROP_SCORE = 2


class WallpaperDetector:
    """Track the region of one video that is not wallpaper.

    Attributes:
        view_mask: (h, w), 0 on the wallpaper. None if the screen has no wallpaper.
    """

    def __init__(self) -> None:
        self.view_mask: np.ndarray | None = None
        self._reference: np.ndarray | None = None  # A grid image with the current wallpaper.
        self._motion_mask: np.ndarray | None = None  # The cells that have differed from it.

    def is_wallpaper_static(self, grid_image: np.ndarray) -> bool:
        """Return whether ``view_mask`` exists and still applies to an (h, w, 3) ``grid_image``."""
        # A region that was found by its motion may still grow.
        if self.view_mask is None or self._motion_mask is not None:
            return False
        return self._is_static(grid_image, 1 - self.view_mask)

    def update_view_mask(
        self, image: np.ndarray, grid_image: np.ndarray, hull_mask: np.ndarray
    ) -> None:
        """Search the next frame for a wallpaper.

        Args:
            image: The (H, W, 3) RGB frame.
            grid_image: The (h, w, 3) result of ``downsample_to_grid(image)``.
            hull_mask: (h, w), the foreground that ``ScreenLayout`` found in it.
        """
        if self.view_mask is not None and not self._is_static(grid_image, 1 - self.view_mask):
            self.view_mask = None
        bounds = Box(*cv2.boundingRect(hull_mask))
        views = [
            box
            for box in StraightEdges(image, grid_image, bounds).find_rectangles()
            if _is_view_on_wallpaper(image, hull_mask, box, has_edges=True)
        ]
        if views:
            self.view_mask = np.zeros_like(hull_mask)
            # A video may show two views of one size side by side.
            for box in views:
                self.view_mask[box.slices] = box.area > 0.8 * views[-1].area
            self._reference, self._motion_mask = grid_image, None
            return
        moving_region = self._find_moving_region(grid_image)
        box = Box(*cv2.boundingRect(moving_region))
        if _is_view_on_wallpaper(image, hull_mask, box, has_edges=False):
            self.view_mask = moving_region

    def _is_static(self, grid_image: np.ndarray, mask: np.ndarray) -> bool:
        assert self._reference is not None
        difference = cv2.absdiff(grid_image, self._reference)
        return max(cv2.mean(difference, mask)) < MIN_MOTION_CONTRAST / 2

    def _find_moving_region(self, grid_image: np.ndarray) -> np.ndarray:
        """Return the (h, w) convex hull of the cells that differ from the reference."""
        no_motion = np.zeros(grid_image.shape[:2], np.uint8)
        if self._reference is None:
            self._reference = grid_image
            return no_motion
        difference = reduce_channel_max(cv2.absdiff(grid_image, self._reference))
        has_changed = (difference > MIN_MOTION_CONTRAST).view(np.uint8)
        # Smooth tissue changes in scattered cells, and a clock in few.
        has_changed &= cv2.boxFilter(has_changed, -1, (7, 7), normalize=False) > 12
        if self._motion_mask is not None:
            has_changed |= self._motion_mask
        self._motion_mask = has_changed
        region = fill_convex_hull(has_changed)
        if region.mean() > MAX_VIEW_COVERAGE:
            self._reference, self._motion_mask = grid_image, None
        # A region that is still filling in has not reached the edges of the view.
        is_dense = cv2.countNonZero(has_changed) > 0.6 * cv2.countNonZero(region)
        return region if is_dense else no_motion


def _is_view_on_wallpaper(
    image: np.ndarray, hull_mask: np.ndarray, box: Box, has_edges: bool
) -> bool:
    """Return whether ``box``, in cells, is tissue, and the rest of ``hull_mask`` is wallpaper.

    ``has_edges`` is True if ``box`` was found by its straight edges, and False if by its motion.
    """
    bounds = Box(*cv2.boundingRect(hull_mask))
    box = box.intersect(bounds)
    if box.height < MIN_VIEW_HEIGHT * bounds.height:
        return False
    if not MIN_RECTANGLE_AREA * hull_mask.size <= box.area <= MAX_VIEW_COVERAGE * bounds.area:
        return False
    strips = [
        bounds._replace(width=box.x - bounds.x),
        bounds._replace(height=box.y - bounds.y),
        bounds.intersect(bounds._replace(x=box.x + box.width)),
        bounds.intersect(bounds._replace(y=box.y + box.height)),
    ]
    view, strip, screen = (
        image[scale_box(cells, hull_mask.shape, image.shape).slices]
        for cells in (box, max(strips, key=lambda strip: strip.area), bounds)
    )
    is_wide = bounds.width > MIN_SCREEN_ASPECT_RATIO * bounds.height
    # An instrument may move in front of static tissue.
    if not has_edges and not is_wide and compute_tissue_score(screen) > MIN_CROP_SCORE:
        return False
    if compute_tissue_score(view) < (0 if has_edges else MIN_CROP_SCORE):
        return False
    if has_edges and sum(strip.area > 0 for strip in strips) >= 3:
        return True
    # A banner has a horizontal edge, and a view is wider than a straight fold leaves it.
    if box.width == bounds.width or box.width < 0.8 * box.height:
        return False
    if has_edges and is_wide:
        return True
    if is_tissue_color(np.array(cv2.mean(view))) > is_tissue_color(np.array(cv2.mean(strip))):
        return True
    return compute_tissue_score(strip) < 0
