"""Sample videos in two passes: one that runs the model, and one that writes the selection."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mmseg_polyp.data_index.sources import Clip, Source, UnreadableInputError
from mmseg_polyp.errors import PolypError
from mmseg_polyp.fileio.images import write_image
from mmseg_polyp.fileio.outputs import populate_directory_atomically
from mmseg_polyp.utils.concurrency import track_progress

from ..inferencer import PolypInferencer
from ..prediction import FramePrediction
from .features import (
    compute_descriptor,
    compute_sharpness,
    compute_uncertainty,
    create_analysis_image,
)
from .prelabels import extract_polygons, get_file_name, write_prelabels
from .selection import Candidate, CandidatePool, compute_priority, select_candidates

PRELABEL_PATH = Path("annotations/instances_default.json")
MAX_COUNT = 5000
CANDIDATES_PER_SELECTED_FRAME = 8
MIN_POOL_CAPACITY = 512


class SampledFrames(NamedTuple):
    """The result of :func:`sample_frames`.

    Attributes:
        frames: The frames that were written, by video and in temporal order.
        examined_count: The number of frames on which the model ran.
        errors: A message for each input that could not be read to its end.
    """

    frames: list[Candidate]
    examined_count: int
    errors: list[str]


def sample_frames(
    inferencer: PolypInferencer, videos: Source, count: int, output_directory: Path
) -> SampledFrames:
    """Write the frames that are most worth labelling, with the model's masks as pre-labels.

    The frames are uncertain, dissimilar and not blurred. Only their tissue is written. Memory use
    depends on ``count``, and not on the length of the videos.

    Args:
        inferencer: The model. Disable its tracks, which suppress the uncertain detections.
        videos: The result of ``find_videos``.
        count: The number of frames. Fewer are written if too few are sharp and distinct.
        output_directory: A new or empty directory, which is populated atomically.

    Example:
        >>> inferencer = PolypInferencer("polyp-realtime", tracks=False)
        >>> sample_frames(inferencer, find_videos([Path("video.mp4")]), 50, Path("to_label"))
    """
    if not 1 <= count <= MAX_COUNT:
        raise PolypError(f"count must be between 1 and {MAX_COUNT:,}, got {count}")
    with populate_directory_atomically(output_directory) as staging_directory:
        pool = CandidatePool(max(MIN_POOL_CAPACITY, CANDIDATES_PER_SELECTED_FRAME * count))
        results = inferencer.predict_source(videos)
        examined_count = 0
        errors = []
        try:
            for result in track_progress(results, "sampling", videos.count_frames()):
                _offer_frame(pool, result)
                examined_count += 1
        except UnreadableInputError as error:
            if not pool.candidates:
                raise
            errors = list(error.args)
        frames = select_candidates(pool.candidates, count)
        if not frames:
            raise PolypError(
                f"none of the {examined_count} frames shows tissue in focus. If the field of view "
                "was not detected, set view"
            )
        frames.sort(key=lambda frame: (frame.video, frame.frame_index))
        for clip in videos.clips:
            clip_frames = [frame for frame in frames if frame.video == clip.name]
            if clip_frames:
                _write_images(clip, clip_frames, staging_directory / "images")
        write_prelabels(staging_directory / PRELABEL_PATH, frames, Path(inferencer.name).name)
    return SampledFrames(frames, examined_count, errors)


def _offer_frame(pool: CandidatePool, result: FramePrediction) -> None:
    prediction = result.prediction
    if prediction.view.is_empty:
        return
    image = create_analysis_image(prediction.view.extract_tissue(prediction.image))
    uncertainty = compute_uncertainty(prediction.segmentation.unfiltered_logits)
    sharpness = compute_sharpness(image)
    build = partial(_build_candidate, result, image, uncertainty, sharpness)
    priority = compute_priority(uncertainty, sharpness)
    pool.offer_frame(result.clip.name, result.frame.frame_index, priority, build)


def _build_candidate(
    result: FramePrediction, analysis_image: np.ndarray, uncertainty: float, sharpness: float
) -> Candidate:
    prediction = result.prediction
    return Candidate(
        video=result.clip.name,
        frame_index=result.frame.frame_index,
        timestamp=result.frame.timestamp,
        uncertainty=uncertainty,
        sharpness=sharpness,
        descriptor=compute_descriptor(analysis_image),
        # A copy has none of the cached full-size masks.
        view=replace(prediction.view),
        polygons=extract_polygons(prediction.segmentation.view_mask, prediction.view.box),
    )


def _write_images(clip: Clip, candidates: Sequence[Candidate], directory: Path) -> None:
    """Decode ``clip`` again up to its last candidate, and write the tissue of the candidates."""
    pending = {candidate.frame_index: candidate for candidate in candidates}
    for frame in clip.iter_frames():
        candidate = pending.pop(frame.frame_index, None)
        if candidate:
            view = replace(candidate.view)
            tissue = view.paste(view.extract_tissue(frame.image))
            write_image(directory / get_file_name(candidate), tissue)
        if not pending:
            return
    raise PolypError(f"{clip.name} changed while it was sampled: it has no frame {min(pending)}")
