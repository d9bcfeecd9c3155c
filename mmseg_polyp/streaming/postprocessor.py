"""Convert logits to a mask: field of view, tracking, upsampling and threshold. Torch-free.

``MaskHook`` (``test``) and ``Stream`` (``predict``) both use this module. It needs no network, so
it also runs on saved logits.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from mmseg_polyp.field_of_view.field_of_view import BACKGROUND_LOGIT, FieldOfView

from .components import probability_to_logit, suppress_pixels
from .motion import MotionEstimator
from .still_rule import StillRule
from .tracker import Tracker, TrackRule

MIN_LOGIT = -80  # exp(-logit) overflows float32 a little below this.

# Maps (h, w) logits, an output (width, height) and a logit threshold to a boolean mask.
type MaskUpsampler = Callable[[np.ndarray, tuple[int, int], float], np.ndarray]


class Postprocessor:
    """Postprocess the frames of one video in temporal order, or any number of still images.

    Args:
        threshold: The probability above which a pixel is foreground.
        track_rule: The rule that filters connected components over time. If None, no mask depends
            on earlier frames.
        align_corners: The segmentor's ``align_corners``, used for upsampling. True needs torch.
        upsample_with_torch: Use torch's bilinear kernel, as mmseg does, instead of OpenCV's. The
            two differ only in float32 rounding.
        still_rule: The rule that filters the connected components of each frame, if there is no
            ``track_rule``.
        mask_upsampler: Computes the full-size mask instead of the CPU, for example on a GPU.

    Example:
        >>> image = np.zeros((480, 640, 3), np.uint8)
        >>> logits = np.full((64, 64), 2.0, np.float32)
        >>> segmentation = Postprocessor(0.5).process_frame(logits, FieldOfView.from_option(image))
        >>> segmentation.mask.shape
        (480, 640)
    """

    def __init__(
        self,
        threshold: float = 0.5,
        track_rule: TrackRule | None = None,
        align_corners: bool = False,
        upsample_with_torch: bool = False,
        still_rule: StillRule | None = None,
        mask_upsampler: MaskUpsampler | None = None,
    ):
        self.threshold = threshold
        self.track_rule = track_rule
        self.align_corners = align_corners
        self.upsample_with_torch = upsample_with_torch
        self.still_rule = still_rule
        self.mask_upsampler = mask_upsampler
        self._tracker = Tracker(track_rule, threshold) if track_rule else None
        self._motion = self._tracker.motion if self._tracker else None

    def process_frame(
        self, logits: np.ndarray, view: FieldOfView, gray: np.ndarray | None = None
    ) -> FrameSegmentation:
        """Postprocess the next frame.

        Args:
            logits: The (h, w) float32 foreground logits of ``view.box``, at the network's size.
            view: The field of view of the frame.
            gray: The (h, w) grayscale network input of a video frame, from which scene cuts are
                detected. Required with a ``track_rule``.
        """
        unfiltered_logits = logits = view.mask_logits(logits)
        if self._tracker:
            if gray is None:
                raise ValueError("gray is required with a track_rule, got None")
            logits = self._tracker.update(gray, logits)
            unfiltered_logits = self._tracker.smoothed_logits
        else:
            if gray is not None:
                self._motion = self._motion or MotionEstimator()
                self._motion.update(gray)
            if self.still_rule:
                logits = self.still_rule.filter_logits(logits, self.threshold)
        return FrameSegmentation(
            logits,
            view,
            self.threshold,
            self.align_corners,
            self.upsample_with_torch,
            mask_upsampler=self.mask_upsampler,
            unfiltered_logits=unfiltered_logits,
            is_scene_cut=bool(gray is not None and self._motion and self._motion.is_scene_cut),
        )


@dataclass(eq=False)
class FrameSegmentation:
    """The postprocessed logits of one frame. They are upsampled on first use.

    Shapes: (h, w) is the network's size, (box_h, box_w) that of ``view.box``, and (H, W) that of
    the frame.

    Attributes:
        logits: The (h, w) logits of ``view.box``, after masking and tracking.
        view: The field of view of the frame.
        threshold: The probability above which a pixel is foreground.
        align_corners: See ``Postprocessor``.
        upsample_with_torch: See ``Postprocessor``.
        mask_upsampler: See ``Postprocessor``.
        unfiltered_logits: ``logits`` before the track rule or the still rule suppressed any
            component. Defaults to ``logits``.
        is_scene_cut: Whether the frame starts a new scene of its video.
    """

    logits: np.ndarray
    view: FieldOfView
    threshold: float = 0.5
    align_corners: bool = False
    upsample_with_torch: bool = False
    mask_upsampler: MaskUpsampler | None = None
    unfiltered_logits: np.ndarray = None  # type: ignore[assignment]
    is_scene_cut: bool = False

    def __post_init__(self) -> None:
        if self.unfiltered_logits is None:
            self.unfiltered_logits = self.logits

    @cached_property
    def candidate_mask(self) -> np.ndarray:
        """The (h, w) boolean mask of the components above the threshold that were suppressed."""
        return (self.unfiltered_logits > probability_to_logit(self.threshold)) & ~self.coarse_mask

    @cached_property
    def candidates(self) -> FrameSegmentation:
        """The segmentation of the components of ``candidate_mask`` alone."""
        logit_threshold = probability_to_logit(self.threshold)
        logits = suppress_pixels(self.unfiltered_logits, self.coarse_mask, logit_threshold)
        return replace(self, logits=logits, unfiltered_logits=logits)

    @cached_property
    def coarse_mask(self) -> np.ndarray:
        """The (h, w) boolean mask, before upsampling."""
        return self.logits > probability_to_logit(self.threshold)

    @cached_property
    def view_logits(self) -> np.ndarray:
        """The (box_h, box_w) bilinearly upsampled logits."""
        box = self.view.box
        if self.logits.shape == (box.height, box.width):
            return self.logits
        # OpenCV has no align_corners.
        if not (self.upsample_with_torch or self.align_corners):
            return cv2.resize(self.logits, (box.width, box.height))

        import torch
        import torch.nn.functional as F

        upsampled = F.interpolate(
            torch.from_numpy(self.logits)[None, None],
            size=(box.height, box.width),
            mode="bilinear",
            align_corners=self.align_corners,
        )
        return upsampled[0, 0].numpy()

    @cached_property
    def view_mask(self) -> np.ndarray:
        """The (box_h, box_w) boolean mask."""
        box = self.view.box
        if not self.coarse_mask.any():
            # Interpolation cannot exceed the maximum, so an empty mask needs no upsampling.
            return np.zeros((box.height, box.width), bool)
        logit_threshold = probability_to_logit(self.threshold)
        if self.mask_upsampler:
            return self.mask_upsampler(self.logits, (box.width, box.height), logit_threshold)
        return self.view_logits > logit_threshold

    @property
    def view_probability(self) -> np.ndarray:
        """The (box_h, box_w) float32 probabilities."""
        return logits_to_probability(self.view_logits)

    @property
    def mask(self) -> np.ndarray:
        """The (H, W) boolean mask. It is False outside the field of view."""
        return self.view.paste(self.view_mask)

    @property
    def frame_logits(self) -> np.ndarray:
        """The (H, W) logits. They are ``BACKGROUND_LOGIT`` outside ``view.box``."""
        frame, box = self.view.frame, self.view.box
        if box == frame:
            return self.view_logits
        frame_logits = np.full((frame.height, frame.width), BACKGROUND_LOGIT, np.float32)
        frame_logits[box.slices] = self.view_logits
        return frame_logits


def logits_to_probability(logits: np.ndarray) -> np.ndarray:
    """Compute the elementwise sigmoid without overflow."""
    return 1 / (1 + np.exp(-logits.clip(min=MIN_LOGIT)))
