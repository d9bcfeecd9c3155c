"""Frame-by-frame inference on one video."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import cv2
import numpy as np

from mmseg_polyp.data_index.sources import SourceFrame
from mmseg_polyp.errors import PolypError
from mmseg_polyp.field_of_view import FieldOfView, FieldOfViewDetector, detect_fields_of_view
from mmseg_polyp.fileio.images import check_image_size, read_image
from mmseg_polyp.streaming.postprocessor import Postprocessor
from mmseg_polyp.streaming.scene_cuts import SceneCutVerifier
from mmseg_polyp.streaming.track_ids import TrackIdAssigner
from mmseg_polyp.utils.concurrency import map_in_threads
from mmseg_polyp.utils.resizing import convert_to_array

from .backends import PARALLEL_REQUEST_COUNT, BackendOutput
from .prediction import MultiViewPrediction, Prediction

if TYPE_CHECKING:
    from .inferencer import PolypInferencer

type ImageInput = str | os.PathLike | np.ndarray


class _ForwardResult(NamedTuple):
    """One field of view of a frame, after the network and before postprocessing."""

    frame: SourceFrame
    view: FieldOfView
    model_input: Any  # An (h, w, 3) array, or a tensor on the device.
    output: BackendOutput


class Stream:
    """The inference state of one video. Call it with each frame in temporal order.

    Create one with ``PolypInferencer.stream()``.

    Args:
        inferencer: The model and its options, which several streams may share.
        is_stills: Whether the frames are unrelated. If True, no state passes between them.

    Attributes:
        state: The tensors of a video model's state. Empty before the first frame.
        track_id_assigner: Holds the active tracks.
        candidate_id_assigner: The same for the regions that the model's rule rejects.
    """

    def __init__(self, inferencer: PolypInferencer, is_stills: bool = False):
        self.inferencer = inferencer
        self.is_stills = is_stills
        self.state: Sequence[Any] = ()
        self.track_id_assigner = TrackIdAssigner()
        self.candidate_id_assigner = TrackIdAssigner()
        self._state_input_shape: tuple[int, ...] = ()
        self._cut_verifier = SceneCutVerifier()
        self._view_detector = FieldOfViewDetector(inferencer.view, track_text=True)
        self._postprocessor = Postprocessor(
            threshold=inferencer.threshold,
            track_rule=None if is_stills else inferencer.track_rule,
            align_corners=inferencer.metadata.align_corners,
            still_rule=inferencer.still_rule,
            mask_upsampler=inferencer.mask_upsampler,
        )

    def __call__(self, image: ImageInput, time: float | None = None) -> Prediction:
        """Predict the next frame.

        Args:
            image: A path, or an (H, W, 3) RGB uint8 array of any size.
            time: The timestamp in seconds. If None, gaps in a track are measured in frames.
        """
        if isinstance(image, str | os.PathLike):
            name, pixels = Path(image).stem, read_image(Path(image))
        else:
            # Copy, because cameras reuse their buffer, and the result draws its overlay lazily.
            name, pixels = "", np.array(image, order="C")
        if pixels.dtype != np.uint8 or pixels.shape[2:] != (3,) or pixels.size == 0:
            raise PolypError(
                "image must be a non-empty (H, W, 3) RGB uint8 array, "
                f"got shape {pixels.shape} and dtype {pixels.dtype}"
            )
        check_image_size(pixels.shape[1], pixels.shape[0], "the frame")
        frame = SourceFrame(name, pixels, frame_index=0, timestamp=time)
        [(_, prediction)] = self.predict_frames([frame])
        return prediction

    def predict_frames(
        self, frames: Iterable[SourceFrame], prefetch: bool = False
    ) -> Iterator[tuple[SourceFrame, Prediction]]:
        """Lazily predict ``frames``, and yield each with its prediction.

        Args:
            frames: Validated frames, whose pixels the caller does not modify afterwards.
            prefetch: Run the network on the following frames concurrently. It has an effect only
                with OpenVINO, and only if the network needs no state from the previous frame.
        """
        needs_state = self.inferencer.metadata.is_stateful and not self.is_stills
        concurrent = prefetch and self.inferencer.runtime.backend == "openvino" and not needs_state

        def run_network(item: tuple[SourceFrame, list[FieldOfView]]) -> list[_ForwardResult]:
            frame, views = item
            return [self._run_network(frame, view, concurrent) for view in views]

        inputs = ((frame, self._detect_views(frame.image)) for frame in frames)
        frame_results: Iterable[list[_ForwardResult]]
        if concurrent:
            frame_results = map_in_threads(run_network, inputs, PARALLEL_REQUEST_COUNT)
        else:
            frame_results = map(run_network, inputs)
        for results in frame_results:
            if self.is_stills:
                self.track_id_assigner = TrackIdAssigner()
                self.candidate_id_assigner = TrackIdAssigner()
            predictions = [self._postprocess_result(result) for result in results]
            if len(predictions) == 1:
                yield results[0].frame, predictions[0]
            else:
                yield results[0].frame, MultiViewPrediction(predictions)

    def _detect_views(self, image: np.ndarray) -> list[FieldOfView]:
        if self.is_stills:
            return detect_fields_of_view(image, self.inferencer.view)
        return [self._view_detector(image)]

    def _run_network(
        self, frame: SourceFrame, view: FieldOfView, concurrent: bool
    ) -> _ForwardResult:
        model_input = self.inferencer.preprocess_image(view.crop(frame.image))
        # A state is valid for one input shape only.
        state = self.state if model_input.shape == self._state_input_shape else ()
        backend = self.inferencer.get_backend(model_input)
        return _ForwardResult(frame, view, model_input, backend(model_input, state, concurrent))

    def _postprocess_result(self, result: _ForwardResult) -> Prediction:
        """Update the state of the stream, and build the prediction. Runs in temporal order."""
        frame, view, model_input, output = result
        if not np.isfinite(output.logits).all():
            raise PolypError(
                "the model's output is not a number (NaN or infinite): check its weights, "
                "or set precision to float32"
            )
        gray = None
        if not self.is_stills:
            self.state = output.state
            self._state_input_shape = model_input.shape
            gray = cv2.cvtColor(convert_to_array(model_input), cv2.COLOR_RGB2GRAY)
        if view.is_empty and not self.inferencer.metadata.is_endoscopic:
            # The tissue classifier rejects skin and cells, which this model may be trained on.
            is_dark_video_frame = (
                not self.is_stills and view.polygon is not None and view.polygon.size == 0
            )
            view = replace(view, keeps_logits=not is_dark_video_frame)
        segmentation = self._postprocessor.process_frame(output.logits, view, gray)
        if gray is None:
            is_scene_cut = True  # The views of a still image are unrelated scenes.
        else:
            has_detection = bool(
                segmentation.coarse_mask.any() or segmentation.candidate_mask.any()
            )
            is_scene_cut = self._cut_verifier.update(gray, segmentation.is_scene_cut, has_detection)
        return Prediction(
            image=frame.image,
            segmentation=segmentation,
            track_id_map=self.track_id_assigner.assign_ids(
                segmentation.coarse_mask, frame.timestamp, is_scene_cut
            ),
            references=output.references,
            name=frame.name,
            time=frame.timestamp,
            candidate_id_map=self.candidate_id_assigner.assign_ids(
                segmentation.candidate_mask, frame.timestamp, is_scene_cut
            ),
        )
