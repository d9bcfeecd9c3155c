"""Run a model on images, directories, video files and live sources."""

import os
import warnings
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from mmseg_polyp.data_index.sources import Clip, Source, SourceFrame, UnreadableInputError
from mmseg_polyp.errors import PolypError
from mmseg_polyp.field_of_view.field_of_view import FieldOfView, ViewOption, parse_view_option
from mmseg_polyp.fileio.video_reader import TimeRange
from mmseg_polyp.streaming.still_rule import StillRule
from mmseg_polyp.streaming.tracker import TrackRule

from .loading import LoadedModel
from .prediction import FramePrediction, Prediction
from .recording import SourcePaths, resolve_source
from .stream import ImageInput, Stream

if TYPE_CHECKING:
    from mmseg_polyp.checkpoint.model_file import ModelFile


class PolypInferencer(LoadedModel):
    """Run a trained model. It needs no config, no annotations and no internet connection.

    Args:
        model: The name of a bundled model, or the path of a model file, a checkpoint, a
            ``work_dir`` or an ONNX file.
        size: The network's input size (width, height). Defaults to the model's test size.
        precision: ``"float32"``, ``"bf16"``, ``"fp16"``, or ``"auto"`` for the fastest.
        backend: ``"torch"``, or a back end with a longer startup and a higher throughput:
            ``"openvino"``, ``"compile"`` or ``"cuda-graph"``. The default is OpenVINO or a CUDA
            graph for a bundled model, and torch otherwise. ``"auto"`` is the choice of the
            ``predict`` command: on a CPU, OpenVINO for any model file.
        device: A torch device or its name. Defaults to a GPU if one is available.
        view: The endoscope's field of view: ``"auto"``, ``"full"`` or (x, y, width, height).
        threshold: The probability above which a pixel is polyp. Defaults to the model's.
        tracks: Whether to apply the model's track rule and still rule, if it has them.
        frames: The expected number of frames, from which ``backend="auto"`` selects for a model in
            memory.
        resize_on_device: Resize frames and upsample masks on the device instead of the CPU. It
            needs a torch back end.

    Example:
        >>> inferencer = PolypInferencer("polyp-realtime")
        >>> mask = inferencer("frame.png").mask
        >>> for prediction in inferencer.predict("video.mp4"):
        ...     print(prediction.time, prediction.polyps)
    """

    def __init__(
        self,
        model: str | os.PathLike | ModelFile,
        size: Sequence[int] | None = None,
        precision: str = "float32",
        backend: str | None = None,
        device: Any = None,
        *,
        view: ViewOption = "auto",
        threshold: float | None = None,
        tracks: bool = True,
        frames: float = 0,
        resize_on_device: bool | None = None,
    ):
        self.view = parse_view_option(view)
        if threshold is not None and not 0 < threshold < 1:
            raise PolypError(f"threshold must be between 0 and 1 (exclusive), got {threshold}")
        super().__init__(
            model,
            size,
            precision,
            backend,
            device,
            frame_count=frames,
            resize_on_device=resize_on_device,
        )
        self.threshold = self.model_threshold if threshold is None else threshold
        self.track_rule = TrackRule.from_dict(self.metadata.tracks) if tracks else None
        self.still_rule = StillRule.from_dict(self.metadata.stills) if tracks else None

    def __str__(self) -> str:
        description = f"{self.name}, threshold {self.threshold:g}"
        return f"{description}, with tracks" if self.track_rule else description

    def __call__(self, image: ImageInput) -> Prediction:
        """Predict one still ``image``: a path, or an (H, W, 3) RGB uint8 array."""
        return Stream(self, is_stills=True)(image)

    def stream(self) -> Stream:
        """Create the stream of a new video. Streams share this model, also across threads."""
        return Stream(self)

    def predict(
        self,
        source: SourcePaths,
        stills: bool | None = None,
        start: float = 0,
        end: float | None = None,
        every: int = 1,
        one_recording: bool = False,
    ) -> Iterator[Prediction]:
        """Lazily predict every frame of ``source``.

        Args:
            source: An image, a video, a camera, or a directory tree of images and videos.
                With ``one_recording``, also a list of videos.
            stills: Whether the images of a directory are unrelated. By default, this is inferred
                from the directory name and from the similarity of the images.
            start: The time in seconds at which to start each video.
            end: The time in seconds at which to stop each video.
            every: The frame stride.
            one_recording: Whether the videos of ``source`` are consecutive parts of one recording.
        """
        indexed_source = resolve_source(source, stills, TimeRange(start, end, every), one_recording)
        if indexed_source.skipped_paths:
            warnings.warn(indexed_source.format_skipped_paths(), stacklevel=2)
        return (result.prediction for result in self.predict_source(indexed_source))

    def predict_source(
        self, source: Source, errors: list[str] | None = None
    ) -> Iterator[FramePrediction]:
        """Lazily predict the frames of each clip of a result of ``find_source``.

        Args:
            source: The clips to predict.
            errors: An empty list, to which a message is appended as soon as a file fails.

        Raises:
            UnreadableInputError: After the last frame, if any file could not be processed.
        """
        if errors is None:
            errors = []
        for clip in source.clips:
            stream = Stream(self, clip.is_stills)
            # A live frame must not wait for the next one, and a single image has no next one.
            prefetch = not clip.live_source and len(clip.images) != 1
            frames = self._iter_valid_frames(clip, errors)
            for frame, prediction in stream.predict_frames(frames, prefetch):
                yield FramePrediction(
                    clip,
                    frame,
                    prediction,
                    active_track_ids=stream.track_id_assigner.active_track_ids,
                    active_candidate_ids=stream.candidate_id_assigner.active_track_ids,
                )
        if errors:
            raise UnreadableInputError(*errors)

    def _iter_valid_frames(self, clip: Clip, errors: list[str]) -> Iterator[SourceFrame]:
        """Yield the frames of ``clip`` that are readable and contain the field of view.

        Failures are appended to ``errors``, because raising would discard the prefetched frames.
        """
        try:
            for frame in clip.iter_frames():
                try:
                    FieldOfView.from_option(frame.image, self.view)
                except PolypError as error:
                    errors.append(f"{frame.name}: {error}")
                    if not clip.is_stills:
                        return
                else:
                    yield frame
        except UnreadableInputError as error:
            errors.extend(error.args)
