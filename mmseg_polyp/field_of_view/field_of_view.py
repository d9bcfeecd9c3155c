"""The endoscope's field of view: the region of a frame that is segmented and shown in overlays."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from mmseg_polyp.errors import PolypError

from .grid import (
    BOTTOM,
    LEFT,
    RIGHT,
    TOP,
    Box,
    downsample_to_grid,
    fill_convex_hull,
    find_hull_vertices,
    get_side_views,
    scale_box,
)
from .screen import MAX_ASPECT_RATIO, ScreenLayout
from .text import cover_text, detect_high_contrast_text, detect_text, extract_text_channel
from .text_history import KEYFRAME_INTERVAL, TextHistory
from .tissue_classifier import compute_tissue_score, is_tissue_behind_text
from .wallpaper import WallpaperDetector

# A border up to this fraction of the frame's size is not cropped: without graphics, and with them.
MAX_UNIFORM_BORDER = 0.18
MAX_GRAPHICS_BORDER = 0.1
# Frames that are skipped after a detection that changed nothing, while the screen is static.
MAX_SKIPPED_FRAMES = 4
# The same, once all four edges are known. The tissue is still classified as often.
MAX_SKIPPED_LAYOUTS = 19
# The mean frame difference, as a fraction of the mean intensity, that indicates a scene cut.
SCENE_CUT_THRESHOLD = 0.2
# Consecutive frames with a smaller field of view that are tolerated before it is accepted.
MAX_MISMATCH_COUNT = 25
# The tissue score that ends a run of frames outside the body, which starts at a score of 0.
REENTRY_SCORE = 2
# The margin around the tissue that an overlay shows, as a fraction of the view's shorter side.
OVERLAY_MARGIN = 0.012
# The logit of every pixel outside the field of view.
BACKGROUND_LOGIT = -30.0

ViewOption = str | Sequence[int]
"""``"auto"``, ``"full"``, or (x, y, width, height) in pixels."""


@dataclass(frozen=True, eq=False)
class FieldOfView:
    """The location of the tissue in a frame.

    Attributes:
        frame: The full frame.
        box: The crop that the network receives. It equals ``frame`` unless the screen has other
            content.
        polygon: The (N, 2) vertices of the region that an overlay may show, or None for all of
            ``box``.
        is_empty: Whether the frame shows no tissue, so that no pixel may be foreground or shown.
            It is dark, a title card, or outside the body.
        text_history: The recent keyframes of a video, whose text is covered in this frame too.
        keeps_logits: Whether ``mask_logits`` ignores ``is_empty``. Outputs still show no pixel.
    """

    frame: Box
    box: Box
    polygon: np.ndarray | None = None
    is_empty: bool = False
    text_history: TextHistory | None = None
    keeps_logits: bool = False

    @classmethod
    def from_option(cls, image: np.ndarray, view_option: ViewOption = "full") -> FieldOfView:
        """Create a fixed field of view in ``image``: (x, y, width, height), or the full frame."""
        frame = Box.from_array(image)
        box = frame if isinstance(view_option, str) else Box._make(view_option)
        if box.x + box.width > frame.width or box.y + box.height > frame.height:
            raise PolypError(
                f"the view {','.join(map(str, box))} does not fit in a frame of "
                f"{frame.width} x {frame.height}"
            )
        return cls(frame, box)

    @property
    def tissue_box(self) -> Box:
        """The bounding box of ``polygon``, clipped to ``box``."""
        if self.polygon is None or not len(self.polygon):
            return self.box
        box = self.box
        (left, top), (right, bottom) = np.clip(
            [self.polygon.min(0), self.polygon.max(0)],
            (box.x, box.y),
            (box.x + box.width, box.y + box.height),
        ).tolist()
        return Box(x=left, y=top, width=right - left, height=bottom - top)

    def contains_with_margin(self, box: Box) -> bool:
        """Return whether ``box`` is inside ``tissue_box`` by more than 2% of the view's height."""
        outer = self.tissue_box
        min_distance = min(
            box.x - outer.x,
            box.y - outer.y,
            outer.x + outer.width - box.x - box.width,
            outer.y + outer.height - box.y - box.height,
        )
        return min_distance > 0.02 * self.box.height

    def crop(self, pixels: np.ndarray) -> np.ndarray:
        """Return the (h, w, ...) view of ``box`` in an (H, W, ...) array."""
        return pixels[self.box.slices]

    def paste(self, crop: np.ndarray) -> np.ndarray:
        """Place an (h, w, ...) ``crop`` at ``box`` in an (H, W, ...) array of zeros."""
        if self.box == self.frame:
            return crop
        canvas = np.zeros((self.frame.height, self.frame.width, *crop.shape[2:]), crop.dtype)
        canvas[self.box.slices] = crop
        return canvas

    def mask_logits(self, logits: np.ndarray) -> np.ndarray:
        """Set 2-D ``logits``, which cover ``box``, to ``BACKGROUND_LOGIT`` outside ``polygon``.

        An uncropped frame is masked only if it is empty.
        """
        if self.is_empty and not self.keeps_logits:
            return np.full_like(logits, BACKGROUND_LOGIT)
        if self.box == self.frame or self.polygon is None:
            return logits
        is_tissue = cv2.resize(
            self._polygon_mask, logits.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT
        )
        return np.where(is_tissue, logits, np.float32(BACKGROUND_LOGIT))

    def extract_tissue(self, image: np.ndarray) -> np.ndarray:
        """Copy the (h, w, 3) crop of an (H, W, 3) ``image``, without anything but its tissue.

        Every image in an output must come from this method. Text is covered, and the rest of the
        screen is black. Only the view ``"full"`` is copied unchanged.
        """
        crop = self.crop(image)
        if self.is_empty:
            return np.zeros_like(crop)
        if self.polygon is None and self.box == self.frame:
            return crop.copy()
        tissue = crop.copy() if self.polygon is None else cv2.copyTo(crop, self._overlay_mask)
        if self.text_history:
            known_lines = self.text_history.lines
            cover_text(tissue, (line.translate(-self.box.x, -self.box.y) for line in known_lines))
            channel = extract_text_channel(tissue)
            lines = detect_high_contrast_text(channel)
        else:
            channel = extract_text_channel(crop)
            lines = detect_text(channel)
        cover_text(tissue, (scale_box(line, channel.shape, crop.shape) for line in lines))
        return tissue

    @cached_property
    def _overlay_mask(self) -> np.ndarray:
        """``_polygon_mask`` with a margin, which keeps the blurred edge of the field of view."""
        assert self.polygon is not None
        margin = math.ceil(OVERLAY_MARGIN * min(self.box.width, self.box.height))
        vertices = (self.polygon - (self.box.x, self.box.y)).astype(np.int32)
        return cv2.polylines(self._polygon_mask.copy(), [vertices], True, 1, 2 * margin)

    @cached_property
    def _polygon_mask(self) -> np.ndarray:
        mask = np.zeros((self.box.height, self.box.width), np.uint8)
        if self.polygon is not None and len(self.polygon):
            cv2.fillConvexPoly(mask, (self.polygon - (self.box.x, self.box.y)).astype(np.int32), 1)
        return mask


class _Margin(NamedTuple):
    """The distance between an edge of the field of view and that side of the frame."""

    cells: int
    pixels: int


class FieldOfViewDetector:
    """Track the field of view of one video. Detection is causal, and dark frames do not shrink it.

    Args:
        view_option: ``"auto"``, ``"full"``, or (x, y, width, height) in pixels.
        track_text: Whether each view keeps recent keyframes, with which ``extract_tissue`` is
            faster and covers fading text. They take about 2 MB, so do not store many such views.
    """

    # The state of the current screen layout, which `_reset_layout` initializes.
    _hull_mask: np.ndarray
    _has_graphics: bool
    _margins: dict[int, _Margin]  # Only for the sides whose edge has been detected.
    _last_grid_image: np.ndarray  # Of the last frame that was not skipped.

    def __init__(self, view_option: ViewOption = "auto", track_text: bool = False):
        self.view_option = parse_view_option(view_option)
        self.track_text = track_text
        self._text_history = TextHistory()
        self._frames_to_keyframe = 0
        self._last_view: FieldOfView | None = None  # With its text history.
        self._view: FieldOfView | None = None
        self._wallpaper_detector = WallpaperDetector()
        self._is_outside_body = False
        self._mismatch_count = 0
        self._frames_to_skip = 0

    def __call__(self, image: np.ndarray) -> FieldOfView:
        """Return the field of view of the next (H, W, 3) RGB frame."""
        if self.view_option == "auto":
            view = self._detect_view(image)
        else:
            view = FieldOfView.from_option(image, self.view_option)
        if not self.track_text or self.view_option == "full":
            return view
        return self._attach_text_history(image, view)

    def _attach_text_history(self, image: np.ndarray, view: FieldOfView) -> FieldOfView:
        last = self._last_view
        self._frames_to_keyframe -= 1
        is_changed = not last or (last.box, last.is_empty) != (view.box, view.is_empty)
        if is_changed or self._frames_to_keyframe <= 0:
            self._text_history = self._text_history.add_keyframe(image, view.box)
            self._frames_to_keyframe = KEYFRAME_INTERVAL
        elif last and last.polygon is view.polygon and last.frame == view.frame:
            # It has the masks cached.
            return last
        self._last_view = replace(view, text_history=self._text_history)
        return self._last_view

    def _detect_view(self, image: np.ndarray) -> FieldOfView:
        grid_image = downsample_to_grid(image)
        frame = Box.from_array(image)
        previous = self._view if self._view and self._view.frame == frame else None
        if previous and self._frames_to_skip > 0 and self._is_screen_static(grid_image):
            self._frames_to_skip -= 1
            is_check_due = (self._frames_to_skip + 1) % (MAX_SKIPPED_FRAMES + 1) == 0
            if not is_check_due or self._classify_tissue(image[previous.tissue_box.slices]):
                return previous

        if not previous:
            self._wallpaper_detector = WallpaperDetector()
        had_wallpaper = self._wallpaper_detector.view_mask is not None
        layout = self._detect_layout(image, grid_image, previous.box if previous else None)
        is_new_wallpaper = self._wallpaper_detector.view_mask is not None and not had_wallpaper
        if not previous or is_new_wallpaper or self._detect_layout_change(layout):
            self._reset_layout(layout)
        if self._accumulate_layout(layout) or not self._view:
            self._view = self._resolve_view(frame)
        self._last_grid_image = grid_image
        self._frames_to_skip = 0
        # A dark frame, a title card or a menu.
        if not layout.hull_mask.any():
            return FieldOfView(frame, self._view.box, np.zeros((0, 2), int), is_empty=True)
        if not self._classify_tissue(image[self._view.tissue_box.slices]):
            return replace(self._view, is_empty=True)
        if self._view is previous and self._mismatch_count == 0:
            has_all_edges = len(self._margins) == 4
            self._frames_to_skip = MAX_SKIPPED_LAYOUTS if has_all_edges else MAX_SKIPPED_FRAMES
        return self._view

    def _detect_layout(
        self, image: np.ndarray, grid_image: np.ndarray, previous_box: Box | None
    ) -> ScreenLayout:
        """Detect the layout of the screen, with any wallpaper replaced by black."""
        wallpaper_detector = self._wallpaper_detector
        if not wallpaper_detector.is_wallpaper_static(grid_image):
            layout = ScreenLayout(image, grid_image, previous_box)
            wallpaper_detector.update_view_mask(image, grid_image, layout.hull_mask)
            if wallpaper_detector.view_mask is None:
                return layout
        return ScreenLayout(image, cv2.copyTo(grid_image, wallpaper_detector.view_mask), None)

    def _classify_tissue(self, crop: np.ndarray) -> bool:
        """Return whether the (h, w, 3) ``crop`` is inside the body, with hysteresis."""
        min_score = REENTRY_SCORE if self._is_outside_body else 0
        is_tissue = crop.size > 0 and (
            compute_tissue_score(crop) > min_score or is_tissue_behind_text(crop)
        )
        self._is_outside_body = not is_tissue
        return is_tissue

    def _reset_layout(self, layout: ScreenLayout) -> None:
        self._view = None
        self._hull_mask = np.zeros_like(layout.hull_mask)
        self._has_graphics = False
        self._margins = {}

    def _is_screen_static(self, grid_image: np.ndarray) -> bool:
        """Return whether only the tissue changed since the last detection, with no scene cut."""
        difference = cv2.absdiff(grid_image, self._last_grid_image)
        if max(cv2.mean(difference)) > SCENE_CUT_THRESHOLD * max(cv2.mean(grid_image)):
            return False
        outside_mask = 1 - cv2.dilate(self._hull_mask, None)
        return max(cv2.mean(difference, outside_mask)) < 1

    def _detect_layout_change(self, layout: ScreenLayout) -> bool:
        """Return whether ``layout`` has a fully visible field of view at a new position.

        If the rest of the current field of view is merely dark, that may be a shadow. The change
        is then accepted only after ``MAX_MISMATCH_COUNT`` frames.
        """
        offsets = np.subtract(cv2.boundingRect(self._hull_mask), cv2.boundingRect(layout.hull_mask))
        if not layout.is_fully_visible or np.abs(offsets).max() <= 0.05 * len(self._hull_mask):
            self._mismatch_count = 0
            return False
        self._mismatch_count += 1
        return self._mismatch_count > MAX_MISMATCH_COUNT or layout.has_content_in(self._hull_mask)

    def _accumulate_layout(self, layout: ScreenLayout) -> bool:
        """Merge ``layout`` into the state, and return whether the state changed."""
        previous_state = dict(self._margins), self._has_graphics
        added_area = np.count_nonzero(layout.hull_mask > self._hull_mask)
        has_grown = bool(added_area > 0.005 * self._hull_mask.sum())
        if has_grown:
            self._hull_mask = fill_convex_hull(self._hull_mask | layout.hull_mask)
        for side, side_mask in enumerate(get_side_views(self._hull_mask)):
            hull_margin = side_mask.any(0).argmax()
            edge = layout.edges[side]
            if side in self._margins and hull_margin < self._margins[side].cells - 2:
                del self._margins[side]
            if side not in self._margins and edge and edge.margin <= hull_margin + 1:
                self._margins[side] = _Margin(cells=edge.margin, pixels=layout.measure_margin(side))
        self._has_graphics |= layout.has_graphics
        return has_grown or previous_state != (self._margins, self._has_graphics)

    def _resolve_view(self, frame: Box) -> FieldOfView:
        """Convert the state from grid cells to a field of view in the pixels of ``frame``."""
        frame_size = np.array([frame.width, frame.height])
        cell_size = frame_size / self._hull_mask.shape[::-1]
        # The grid may have missed up to one cell of tissue on every side.
        dilated_mask = cv2.dilate(np.pad(self._hull_mask, 1), None)
        polygon = np.rint((find_hull_vertices(dilated_mask) - 0.5) * cell_size).astype(int)
        if not len(polygon):
            return FieldOfView(frame, frame, polygon)
        margins = np.zeros(4, int)
        for side, margin in self._margins.items():
            margins[side] = margin.pixels
        polygon = polygon.clip(margins[[LEFT, TOP]], frame_size - margins[[RIGHT, BOTTOM]] - 1)

        # A side with no detected edge must not extend as far as a thumbnail.
        max_width = MAX_ASPECT_RATIO * (frame.height - margins[TOP] - margins[BOTTOM])
        left_gap = max(polygon[:, 0].min(), 0)
        right_gap = max(frame.width - polygon[:, 0].max(), 0)
        if LEFT not in self._margins:
            margins[LEFT] = max(min(left_gap, frame.width - right_gap - max_width), 0)
        if RIGHT not in self._margins:
            margins[RIGHT] = max(min(right_gap, frame.width - left_gap - max_width), 0)

        left, top, right, bottom = margins.tolist()
        box = Box(left, top, width=frame.width - left - right, height=frame.height - top - bottom)
        max_border = MAX_GRAPHICS_BORDER if self._has_graphics else MAX_UNIFORM_BORDER
        if (margins <= max_border * np.tile(frame_size, 2)).all() or min(box.width, box.height) < 1:
            return FieldOfView(frame, frame, polygon)
        return FieldOfView(frame, box, polygon)


def detect_field_of_view(image: np.ndarray) -> FieldOfView:
    """Detect the field of view of a single (H, W, 3) RGB image."""
    return FieldOfViewDetector()(image)


def parse_view_option(view_option: ViewOption) -> ViewOption:
    """Validate ``view_option``, and convert a sequence or the string ``X,Y,W,H`` to a ``Box``."""
    if view_option in ("auto", "full"):
        return view_option
    with suppress(TypeError, ValueError):
        values = view_option.split(",") if isinstance(view_option, str) else view_option
        box = Box._make(map(int, values))
        if min(box.x, box.y) >= 0 and min(box.width, box.height) > 0:
            return box
    raise PolypError(f"the view must be auto, full, or X,Y,W,H in pixels, got {view_option}")
