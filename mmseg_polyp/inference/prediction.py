"""The result for one frame. It is upsampled to the frame size only on access."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from mmseg_polyp.field_of_view.field_of_view import FieldOfView
from mmseg_polyp.streaming.postprocessor import FrameSegmentation
from mmseg_polyp.utils.resizing import convert_to_batch, quantize_probability
from mmseg_polyp.visualization.drawing import draw_contours, draw_label, find_contours

from .polyps import Polyp, PolypMasks, measure_polyps

if TYPE_CHECKING:
    from torch import Tensor

    from mmseg_polyp.data_index.sources import Clip, SourceFrame


@dataclass(eq=False)
class Prediction:
    """The segmentation of one frame, and the polyps in it.

    Attributes:
        image: The (H, W, 3) RGB frame.
        segmentation: The output of the postprocessor.
        track_id_map: The (h, w) track id of each pixel on or near a polyp, at the network's size.
            None if the mask is empty.
        references: The indices of the frames that a video model used as references.
        name: The name of the frame within its source, without a suffix.
        time: The timestamp in seconds from the start of a video. None for an image.
        candidate_id_map: As ``track_id_map``, for the candidates. Their ids are a separate series.
    """

    image: np.ndarray = field(repr=False)
    segmentation: FrameSegmentation = field(repr=False)
    track_id_map: np.ndarray | None = field(repr=False)
    references: tuple[int, ...] = ()
    name: str = ""
    time: float | None = None
    candidate_id_map: np.ndarray | None = field(default=None, repr=False)

    @property
    def view_predictions(self) -> Sequence[Prediction]:
        """One prediction for each field of view. Only a still image can have several."""
        return [self]

    @property
    def view(self) -> FieldOfView:
        """The endoscope's field of view in the frame."""
        return self.segmentation.view

    @property
    def threshold(self) -> float:
        """The probability above which a pixel is polyp."""
        return self.segmentation.threshold

    @property
    def mask(self) -> np.ndarray:
        """The (H, W) boolean mask: True where the probability exceeds the threshold."""
        return self.segmentation.mask

    @cached_property
    def probability(self) -> np.ndarray:
        """The (H, W) float32 probabilities, without min-max normalization."""
        return self.view.paste(self.segmentation.view_probability)

    @property
    def probability_map(self) -> np.ndarray:
        """The (H, W) uint8 map round(255 * probability), which is what is saved and scored."""
        return self.view.paste(quantize_probability(self.segmentation.view_probability))

    @property
    def logits(self) -> Tensor:
        """The (1, 1, h, w) logits of the field of view, at the network's size. Imports torch."""
        return convert_to_batch(self.segmentation.logits[..., None])

    @property
    def polyps(self) -> list[Polyp]:
        """The polyps in the mask, sorted by track id."""
        return list(self.polyp_masks)

    @property
    def candidates(self) -> list[Polyp]:
        """The regions above the threshold that the model's track rule or still rule rejected."""
        return list(self.candidate_masks)

    @cached_property
    def polyp_masks(self) -> PolypMasks:
        """The uint8 mask of each of ``polyps``, cropped to its box."""
        if self.track_id_map is None:
            return {}
        return measure_polyps(self.segmentation, self.track_id_map)

    @cached_property
    def candidate_masks(self) -> PolypMasks:
        """The uint8 mask of each of ``candidates``, cropped to its box."""
        if self.candidate_id_map is None:
            return {}
        return measure_polyps(self.segmentation.candidates, self.candidate_id_map)

    @property
    def confidence(self) -> float | None:
        """The mean probability inside the mask, or None if the mask is empty."""
        if not self.polyps:
            return None
        confidences = [polyp.confidence for polyp in self.polyps]
        return float(np.average(confidences, weights=[polyp.area for polyp in self.polyps]))

    def draw(self) -> np.ndarray:
        """Draw the (H, W, 3) RGB overlay: labeled contours, and black outside the tissue."""
        return self.view.paste(self.draw_view())

    def draw_view(self) -> np.ndarray:
        """Draw the same overlay as ``draw``, cropped to ``view.box``."""
        overlay = self.view.extract_tissue(self.image)
        for polyp, mask in self.polyp_masks.items():
            x, y = polyp.box.x - self.view.box.x, polyp.box.y - self.view.box.y
            draw_contours(overlay, find_contours(mask, offset=(x, y)))
            draw_label(overlay, str(polyp.track), x, y)
        return overlay


class MultiViewPrediction(Prediction):
    """The prediction for an image with several fields of view. Its ``view`` is the full frame.

    Args:
        view_predictions: One prediction for each field of view, with distinct track ids.
    """

    def __init__(self, view_predictions: Sequence[Prediction]):
        first = view_predictions[0]
        logits = first.segmentation.frame_logits
        for prediction in view_predictions[1:]:
            logits[prediction.view.box.slices] = prediction.segmentation.view_logits
        segmentation = FrameSegmentation(
            logits, FieldOfView.from_option(first.image), first.threshold
        )
        super().__init__(first.image, segmentation, None, first.references, first.name, first.time)
        self._view_predictions = view_predictions
        for prediction in view_predictions:
            self.polyp_masks.update(prediction.polyp_masks)
            self.candidate_masks.update(prediction.candidate_masks)

    @property
    def view_predictions(self) -> Sequence[Prediction]:
        """One prediction for each field of view, in reading order."""
        return self._view_predictions

    def draw_view(self) -> np.ndarray:
        """Draw the (H, W, 3) RGB overlays of all fields of view on black."""
        overlay = np.zeros_like(self.image)
        for prediction in self.view_predictions:
            overlay[prediction.view.box.slices] = prediction.draw_view()
        return overlay


class FramePrediction(NamedTuple):
    """A frame of a source, with its prediction.

    Attributes:
        clip: The clip that contains the frame.
        frame: The decoded frame.
        prediction: The result for the frame.
        active_track_ids: The tracks that may continue after this frame.
        active_candidate_ids: The same for the candidates.
    """

    clip: Clip
    frame: SourceFrame
    prediction: Prediction
    active_track_ids: frozenset[int]
    active_candidate_ids: frozenset[int]
