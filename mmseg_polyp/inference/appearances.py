"""Aggregate per-frame polyps into appearances: the intervals in which one polyp is visible."""

import heapq
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mmseg_polyp.data_index.sources import Clip, SourceFrame
from mmseg_polyp.field_of_view.field_of_view import Box, FieldOfView
from mmseg_polyp.fileio.csv_files import escape_formula, open_csv_writer
from mmseg_polyp.fileio.outputs import write_atomically
from mmseg_polyp.streaming.track_ids import MAX_GAP_FRAMES, MAX_GAP_SECONDS
from mmseg_polyp.visualization.prediction_report import format_count

from .polyps import Polyp, PolypMasks
from .prediction import FramePrediction, Prediction
from .thumbnails import PolypThumbnail

MAX_THUMBNAIL_COUNT = 1000  # For polyps and for candidates. The longest keep their thumbnails.
REPORT_BYTES_PER_APPEARANCE = 1500  # An upper estimate of its markup and its CSV row.
MIN_CANDIDATE_SECONDS = 0.3
# A polyp is often a candidate just before and after its appearance, which is no separate finding.
MIN_ADJOINING_CANDIDATE_SECONDS = 2.0
MIN_ADJOINING_IOU = 0.25
UNTIMED_FRAME_SECONDS = MAX_GAP_SECONDS / MAX_GAP_FRAMES
# Subtracted from the score of a frame whose polyp touches the edge of the field of view. Such a
# frame is not excluded: for a polyp that is always at the edge, the best frame would then be the
# last faint fragment.
TRUNCATION_PENALTY = 0.1
POLYPS_CSV_COLUMNS = (
    "source",
    "polyp",
    "start_s",
    "end_s",
    "start_frame",
    "end_frame",
    "frames",
    "best_name",
    "best_frame",
    "best_s",
    "largest_area_px",
    "largest_view_share",
    "confidence",
)
CANDIDATES_CSV_COLUMNS = ("source", "candidate", *POLYPS_CSV_COLUMNS[2:])


class FramePosition(NamedTuple):
    """Identifies a frame, without holding its pixels.

    Attributes:
        name: The name of the frame within its source.
        frame_index: The index of the frame in its clip.
        timestamp: The time in seconds, or None for an image.
        overlay_path: The overlay file that contains the frame, relative to the output directory.
        duration: The time in seconds for which the frame is displayed.
    """

    name: str
    frame_index: int
    timestamp: float | None
    overlay_path: str
    duration: float = UNTIMED_FRAME_SECONDS

    @property
    def timeline_position(self) -> float:
        """The timestamp if there is one, and otherwise the frame index."""
        return self.frame_index if self.timestamp is None else self.timestamp


@dataclass(eq=False)
class Appearance:
    """The summary of one track.

    Attributes:
        track_id: The id shown in the overlay.
        first_frame: The first frame in which the polyp is detected.
        last_frame: The last frame in which the polyp is detected.
        best_frame: The frame with the highest score.
        last_box: The bounding box in ``last_frame``.
        frame_count: The number of frames in which the polyp is detected.
        duration: The total duration of those frames, in seconds.
        confidence: The confidence in ``best_frame``.
        max_area: The largest area in pixels.
        max_view_fraction: The largest area as a fraction of the field of view.
        best_score: ``confidence``, minus ``TRUNCATION_PENALTY`` if the polyp touches the edge.
        thumbnail: The image of ``best_frame``. None until it is saved, and if
            ``MAX_THUMBNAIL_COUNT`` appearances are longer.
        adjoins_polyp: For a candidate, whether it became a polyp or continued one.
    """

    track_id: int
    first_frame: FramePosition
    last_frame: FramePosition
    best_frame: FramePosition
    last_box: Box
    frame_count: int = 0
    duration: float = 0
    confidence: float = 0
    max_area: int = 0
    max_view_fraction: float = 0
    best_score: float = -TRUNCATION_PENALTY
    thumbnail: PolypThumbnail | None = None
    adjoins_polyp: bool = False

    def __lt__(self, other: Appearance) -> bool:
        return (self.frame_count, self.confidence) < (other.frame_count, other.confidence)

    def add_detection(self, polyp: Polyp, position: FramePosition, view: FieldOfView) -> None:
        """Extend the appearance with ``polyp``, detected in the frame at ``position``."""
        self.last_frame = position
        self.last_box = polyp.box
        self.frame_count += 1
        self.duration += position.duration
        self.max_area = max(self.max_area, polyp.area)
        self.max_view_fraction = max(self.max_view_fraction, polyp.area / view.box.area)
        score = polyp.confidence
        if not view.contains_with_margin(polyp.box):
            score -= TRUNCATION_PENALTY
        if score > self.best_score:
            self.best_score = score
            self.confidence = polyp.confidence
            self.best_frame = position


@dataclass
class ClipSummary:
    """The processed range of one clip, and its findings in order of their first frame.

    Attributes:
        appearances: The tracks of polyps.
        candidate_tracks: The tracks below the operating point that are persistent or still active.
    """

    clip: Clip
    first_frame: FramePosition
    last_frame: FramePosition
    frame_count: int = 0
    appearances: list[Appearance] = field(default_factory=list)
    candidate_tracks: list[Appearance] = field(default_factory=list)

    @property
    def candidates(self) -> list[Appearance]:
        """The persistent tracks below the operating point."""
        return [track for track in self.candidate_tracks if self.is_persistent(track)]

    def is_persistent(self, candidate: Appearance) -> bool:
        """Return whether ``candidate`` lasts long enough to be listed. In a still, each does."""
        if self.clip.is_stills or candidate.frame_count == self.frame_count:
            return True
        if candidate.adjoins_polyp:
            return candidate.duration >= MIN_ADJOINING_CANDIDATE_SECONDS
        return candidate.frame_count > 1 and candidate.duration >= MIN_CANDIDATE_SECONDS


class _ActiveTracks:
    """The active appearances of polyps, or of candidates, and the thumbnails of ended ones.

    Attributes:
        appearances: The active appearances, by track id.
        report_bytes: An estimate of the size that the ended appearances add to the report.
    """

    def __init__(self) -> None:
        self.appearances: dict[int, Appearance] = {}
        self.report_bytes = 0
        # The best detection of each active appearance whose thumbnail is out of date.
        self._best_detections: dict[int, tuple[Prediction, Polyp, np.ndarray]] = {}
        # A min-heap of the ended appearances that hold a thumbnail.
        self._thumbnail_heap: list[Appearance] = []

    def add_detections(
        self, prediction: Prediction, polyp_masks: PolypMasks, position: FramePosition
    ) -> list[Appearance]:
        """Record the detections in one field of view, and return the appearances that start."""
        new_appearances = []
        for polyp, mask in polyp_masks.items():
            appearance = self.appearances.get(polyp.track)
            if appearance is None:
                appearance = Appearance(
                    polyp.track,
                    first_frame=position,
                    last_frame=position,
                    best_frame=position,
                    last_box=polyp.box,
                )
                self.appearances[polyp.track] = appearance
                new_appearances.append(appearance)
            appearance.add_detection(polyp, position, prediction.view)
            if appearance.best_frame is position:
                self._best_detections[polyp.track] = (prediction, polyp, mask)
        return new_appearances

    def update_thumbnails(self, track_ids: Iterable[int]) -> None:
        """Replace the best frame of each of ``track_ids`` with a thumbnail, to bound memory."""
        for track_id in self._best_detections.keys() & track_ids:
            thumbnail = PolypThumbnail.from_polyp(*self._best_detections.pop(track_id))
            self.appearances[track_id].thumbnail = thumbnail

    def close_track(self, track_id: int) -> None:
        """End an appearance, and keep its thumbnail if it is among the longest."""
        self.update_thumbnails([track_id])
        appearance = self.appearances.pop(track_id)
        assert appearance.thumbnail
        self.report_bytes += REPORT_BYTES_PER_APPEARANCE + appearance.thumbnail.report_bytes
        heapq.heappush(self._thumbnail_heap, appearance)
        if len(self._thumbnail_heap) > MAX_THUMBNAIL_COUNT:
            shortest_appearance = heapq.heappop(self._thumbnail_heap)
            assert shortest_appearance.thumbnail
            self.report_bytes -= shortest_appearance.thumbnail.report_bytes
            shortest_appearance.thumbnail = None

    def discard_track(self, track_id: int) -> None:
        """End an appearance that is not reported."""
        del self.appearances[track_id]
        self._best_detections.pop(track_id, None)


class AppearanceLog:
    """Collect the appearances and the candidates of a source, frame by frame.

    Attributes:
        clip_summaries: One entry for each clip with at least one processed frame.
        frame_count: The number of processed frames.
        empty_view_count: The number of frames in which no tissue was detected.
        is_complete: Whether every frame of the source was processed.
        errors: One message for each input that was not read, and for an error that ended the run.
        overlay_errors: One message for each overlay that is incomplete.
        skipped_paths: The paths under the source that are no input.
    """

    def __init__(self) -> None:
        self.clip_summaries: list[ClipSummary] = []
        self.frame_count = 0
        self.empty_view_count = 0
        self.is_complete = False
        self.errors: list[str] = []
        self.overlay_errors: list[str] = []
        self.skipped_paths: list[Path] = []
        self._polyps = _ActiveTracks()
        self._candidates = _ActiveTracks()

    @property
    def estimated_report_bytes(self) -> int:
        """An estimate of the size that the appearances and candidates add to the report."""
        return self._polyps.report_bytes + self._candidates.report_bytes

    def is_new_clip(self, clip: Clip) -> bool:
        """Return whether the previous frame, if any, belongs to a clip other than ``clip``."""
        return not self.clip_summaries or self.clip_summaries[-1].clip is not clip

    def add_frame(self, result: FramePrediction) -> None:
        """Record the next frame."""
        clip, frame = result.clip, result.frame
        position = FramePosition(
            name=frame.name,
            frame_index=frame.frame_index,
            timestamp=frame.timestamp,
            overlay_path=get_overlay_path(clip, frame),
            duration=float(frame.timing.duration) if frame.timing else UNTIMED_FRAME_SECONDS,
        )
        is_new_clip = self.is_new_clip(clip)
        if is_new_clip or clip.is_stills:
            self.close_all_tracks()
        else:
            self._close_tracks(result.active_track_ids, result.active_candidate_ids)
        if is_new_clip:
            self.clip_summaries.append(ClipSummary(clip, first_frame=position, last_frame=position))

        clip_summary = self.clip_summaries[-1]
        clip_summary.last_frame = position
        clip_summary.frame_count += 1
        self.frame_count += 1
        if result.prediction.view.is_empty:
            self.empty_view_count += 1
        for prediction in result.prediction.view_predictions:
            clip_summary.appearances += self._polyps.add_detections(
                prediction, prediction.polyp_masks, position
            )
            clip_summary.candidate_tracks += self._candidates.add_detections(
                prediction, prediction.candidate_masks, position
            )
        self._mark_adjoining_candidates()

    def close_all_tracks(self) -> None:
        """End every active appearance and candidate, as after the last frame of a clip."""
        self._close_tracks(frozenset(), frozenset())

    def update_thumbnails(self) -> None:
        """Create the thumbnails of the active tracks, so that a report can include them."""
        for tracks in (self._polyps, self._candidates):
            tracks.update_thumbnails(tracks.appearances)

    def format_summary(self) -> str:
        """Format the number of appearances, frames and candidates as one sentence."""
        videos = [summary for summary in self.clip_summaries if not summary.clip.is_stills]
        stills = [summary for summary in self.clip_summaries if summary.clip.is_stills]
        clauses = []
        if videos:
            appearances = format_count(
                sum(len(video.appearances) for video in videos), "appearance"
            )
            frames = format_count(sum(video.frame_count for video in videos), "frame")
            clauses.append(f"{appearances} of a polyp in {frames}")
        if stills:
            polyps = format_count(sum(len(summary.appearances) for summary in stills), "polyp")
            images = format_count(sum(summary.frame_count for summary in stills), "image")
            clauses.append(f"{polyps} in {images}")
        if not clauses:
            return "No frames were processed"
        candidate_count = sum(len(summary.candidates) for summary in self.clip_summaries)
        if candidate_count:
            candidates = format_count(candidate_count, "candidate")
            clauses.append(f"{candidates} below the operating point")
        return f"Found {', and '.join(clauses)}"

    def write_csv(self, path: Path) -> None:
        """Write one row for each appearance to ``path``, atomically."""
        rows = (
            _format_appearance_row(summary.clip.name, appearance.track_id, appearance)
            for summary in self.clip_summaries
            for appearance in summary.appearances
        )
        _write_table(path, POLYPS_CSV_COLUMNS, rows)

    def write_candidates_csv(self, path: Path) -> None:
        """Write one row for each candidate to ``path``, atomically. Each clip counts from 1."""
        rows = (
            _format_appearance_row(summary.clip.name, number, candidate)
            for summary in self.clip_summaries
            for number, candidate in enumerate(summary.candidates, start=1)
        )
        _write_table(path, CANDIDATES_CSV_COLUMNS, rows)

    def _close_tracks(
        self, active_track_ids: frozenset[int], active_candidate_ids: frozenset[int]
    ) -> None:
        for track_id in self._polyps.appearances.keys() - active_track_ids:
            self._polyps.close_track(track_id)
        for track_id in self._candidates.appearances.keys() - active_candidate_ids:
            clip_summary, candidate = (
                self.clip_summaries[-1],
                self._candidates.appearances[track_id],
            )
            if clip_summary.is_persistent(candidate):
                self._candidates.close_track(track_id)
            else:
                self._candidates.discard_track(track_id)
                clip_summary.candidate_tracks.remove(candidate)

    def _mark_adjoining_candidates(self) -> None:
        """Mark each active candidate that is where a polyp was, or was where a polyp is."""
        for candidate in self._candidates.appearances.values():
            candidate.adjoins_polyp |= any(
                appearance.last_frame is not candidate.last_frame
                and _compute_box_iou(appearance.last_box, candidate.last_box) >= MIN_ADJOINING_IOU
                for appearance in self._polyps.appearances.values()
            )


def get_overlay_path(clip: Clip, frame: SourceFrame) -> str:
    """Return the path of the overlay file of ``frame``, relative to the output directory."""
    if not frame.timing:
        return f"overlays/{frame.name}.jpg"
    return f"overlays/{clip.name}.mp4" if clip.name else "overlay.mp4"


def format_timestamp(timestamp: float | None) -> str:
    """Format ``timestamp``, in seconds, as a CSV cell. None gives an empty cell."""
    return "" if timestamp is None else f"{timestamp:.4f}"


def _compute_box_iou(first: Box, second: Box) -> float:
    width = min(first.x + first.width, second.x + second.width) - max(first.x, second.x)
    height = min(first.y + first.height, second.y + second.height) - max(first.y, second.y)
    intersection = max(width, 0) * max(height, 0)
    return intersection / (first.area + second.area - intersection)


def _write_table(path: Path, columns: tuple[str, ...], rows: Iterable[list]) -> None:
    with write_atomically(path) as temporary_path:
        file, writer = open_csv_writer(temporary_path, columns)
        with file:
            writer.writerows(rows)


def _format_appearance_row(clip_name: str, number: int, appearance: Appearance) -> list:
    return [
        escape_formula(clip_name),
        number,
        format_timestamp(appearance.first_frame.timestamp),
        format_timestamp(appearance.last_frame.timestamp),
        appearance.first_frame.frame_index,
        appearance.last_frame.frame_index,
        appearance.frame_count,
        escape_formula(appearance.best_frame.name),
        appearance.best_frame.frame_index,
        format_timestamp(appearance.best_frame.timestamp),
        appearance.max_area,
        f"{appearance.max_view_fraction:.5f}",
        f"{appearance.confidence:.4f}",
    ]
