"""Save the predictions for a source: masks, probability maps, overlays, CSV files and a report."""

import errno
import shutil
import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import av
import numpy as np

from mmseg_polyp.data_index.sources import Source, UnreadableInputError
from mmseg_polyp.errors import PolypError
from mmseg_polyp.field_of_view.field_of_view import Box
from mmseg_polyp.fileio.csv_files import escape_formula, open_csv_writer
from mmseg_polyp.fileio.images import write_image
from mmseg_polyp.fileio.outputs import create_output_directory, write_mask, write_probability_map
from mmseg_polyp.fileio.video_writer import VideoWriter
from mmseg_polyp.utils.concurrency import BoundedExecutor, ProgressBar, get_cpu_count
from mmseg_polyp.visualization.prediction_report import write_prediction_report

from .appearances import AppearanceLog, format_timestamp, get_overlay_path
from .inferencer import PolypInferencer
from .prediction import FramePrediction, Prediction

FRAMES_FILE_NAME = "frames.csv"
POLYPS_FILE_NAME = "polyps.csv"
CANDIDATES_FILE_NAME = "candidates.csv"
REPORT_FILE_NAME = "report.html"
TABLE_AND_REPORT_FILE_NAMES = (
    FRAMES_FILE_NAME,
    POLYPS_FILE_NAME,
    CANDIDATES_FILE_NAME,
    REPORT_FILE_NAME,
)
# The findings are also saved at this interval, since a killed process cannot finalize them.
SAVE_INTERVAL_SECONDS = 30
# Disk space that is kept free, so that the outputs can be finalized when the disk is full.
MP4_INDEX_BYTES_PER_FRAME = 64
MP4_INDEX_MARGIN_FRAMES = 1000
RESERVED_REPORT_BYTES = 2**20
RENDER_THREAD_COUNT = min(get_cpu_count(), 4)  # More threads would only hold more frames in memory.
FRAMES_CSV_COLUMNS = (
    "name",
    "frame",
    "time_s",
    "area_px",
    "area_share",
    "x",
    "y",
    "width",
    "height",
    "confidence",
    "references",
    "polyps",
    "polyp_boxes",
    "polyp_areas_px",
    "view",
)


def save_predictions(
    inferencer: PolypInferencer,
    source: Source,
    output_directory: Path,
    save_masks: bool = True,
    save_probabilities: bool = False,
    expected_frame_count: int | None = None,
    overlay_downscale: int = 1,
) -> AppearanceLog:
    """Predict every frame of ``source``, and write the results.

    After an error or an interrupt, all earlier frames are saved, and the exception's message
    names the last one. An overlay that cannot be written does not stop the other outputs: that
    error is raised after the last frame.

    Args:
        inferencer: The model to run.
        source: The result of ``find_source``.
        output_directory: A new or empty directory.
        save_masks: Whether to write a binary mask for each frame.
        save_probabilities: Whether to write an 8-bit probability map for each frame.
        expected_frame_count: The total of the progress bar, or 0 if unknown. None hides the bar.
        overlay_downscale: The integer by which the size of an overlay video is divided.
    """
    with create_output_directory(output_directory):
        writer = PredictionWriter(
            output_directory, save_masks, save_probabilities, str(inferencer), overlay_downscale
        )
        appearance_log = writer.appearance_log
        appearance_log.skipped_paths = source.skipped_paths
        progress_bar = ProgressBar(
            total=expected_frame_count,
            unit=" frames",
            mininterval=0.5,
            disable=expected_frame_count is None,
        )
        try:
            with closing(writer), progress_bar:
                try:
                    for result in inferencer.predict_source(source, appearance_log.errors):
                        writer.add_frame(result)
                        progress_bar.update()
                except KeyboardInterrupt:
                    # Ctrl-C is the normal way to end a live source.
                    if not source.clips[0].live_source:
                        raise
                except UnreadableInputError:
                    raise  # Its messages are already in the log.
                except (PolypError, OSError) as error:
                    appearance_log.errors.append(str(error))
                    raise
                appearance_log.is_complete = True
        except KeyboardInterrupt:
            raise KeyboardInterrupt(writer.format_progress()) from None
        except (PolypError, OSError) as error:
            if appearance_log.frame_count == 0:
                # Leave the directory empty, so that a corrected call can reuse it.
                for file_name in TABLE_AND_REPORT_FILE_NAMES:
                    (output_directory / file_name).unlink(missing_ok=True)
            raise PolypError(_format_failure(error, source, writer)) from error
    if appearance_log.overlay_errors:
        raise PolypError(
            f"{_format_overlay_errors(appearance_log)}; all other outputs are saved in "
            f"{output_directory}. {appearance_log.format_summary()}"
        )
    return appearance_log


def _format_failure(error: Exception, source: Source, writer: PredictionWriter) -> str:
    """Append to the message of ``error`` which frames were saved."""
    appearance_log = writer.appearance_log
    message = str(error)
    if appearance_log.overlay_errors:
        message += f"; {_format_overlay_errors(appearance_log)}"
    is_single_video = len(source.clips) == 1 and not source.clips[0].images
    if is_single_video or not isinstance(error, UnreadableInputError):
        return f"{message}; {writer.format_progress()}"
    # Unreadable files do not stop the other files.
    return (
        f"{message}; the other {appearance_log.frame_count} frames are saved in "
        f"{writer.output_directory}. {appearance_log.format_summary()}"
    )


def _format_overlay_errors(appearance_log: AppearanceLog) -> str:
    first_error, *other_errors = appearance_log.overlay_errors
    if not other_errors:
        return first_error
    return f"{first_error} (and {len(other_errors)} more, which the report lists)"


class PredictionWriter:
    """Write predictions on background threads, with a bounded queue, while the network runs.

    Args:
        output_directory: An existing directory.
        save_masks: Whether to write a binary mask for each frame.
        save_probabilities: Whether to write an 8-bit probability map for each frame.
        model_description: The text that identifies the model in the report.
        overlay_downscale: The integer by which the size of an overlay video is divided.
    """

    def __init__(
        self,
        output_directory: Path,
        save_masks: bool,
        save_probabilities: bool,
        model_description: str,
        overlay_downscale: int = 1,
    ):
        self.output_directory = output_directory
        self.save_masks = save_masks
        self.save_probabilities = save_probabilities
        self.model_description = model_description
        self.overlay_downscale = overlay_downscale
        self.appearance_log = AppearanceLog()
        self._csv_file, self._csv_writer = open_csv_writer(
            output_directory / FRAMES_FILE_NAME, FRAMES_CSV_COLUMNS
        )
        # Frames are rendered in any order, and then appended in temporal order by one thread.
        self._render_executor = ThreadPoolExecutor(RENDER_THREAD_COUNT)
        self._append_executor = BoundedExecutor(thread_count=1, max_pending=RENDER_THREAD_COUNT + 1)
        self._video_writer: VideoWriter | None = None
        self._has_failed = False
        self._last_save_time = time.monotonic()

    def add_frame(self, result: FramePrediction) -> None:
        """Queue the next frame.

        Raises:
            OSError: If the disk has no space for the queued frames and for finalizing the outputs.
        """
        self._require_disk_space(result.frame.image)
        overlay_future = self._render_executor.submit(self._render_frame, result)
        self._append_executor.submit(self._append_frame, result, overlay_future)

    def close(self) -> None:
        """Write the queued frames, and finalize the CSV files, the overlay video and the report."""
        # Only the main thread receives KeyboardInterrupt, so a second Ctrl-C cannot abort this.
        with ThreadPoolExecutor(1) as executor:
            executor.submit(self._finalize_outputs).result()

    def format_progress(self) -> str:
        """Format the last saved frame and the frame count for an error message."""
        frame_count = self.appearance_log.frame_count
        if frame_count == 0:
            return "no frame was saved"
        last_name = self.appearance_log.clip_summaries[-1].last_frame.name
        return (
            f"stopped after {last_name}, with {frame_count} frames saved in {self.output_directory}"
        )

    def _require_disk_space(self, image: np.ndarray) -> None:
        # The outputs of a frame are estimated at a quarter of its uncompressed size.
        queued_bytes = (self._append_executor.max_pending + 1) * image.size // 4
        indexed_frame_count = self.appearance_log.frame_count + MP4_INDEX_MARGIN_FRAMES
        index_bytes = MP4_INDEX_BYTES_PER_FRAME * indexed_frame_count
        report_bytes = RESERVED_REPORT_BYTES + self.appearance_log.estimated_report_bytes
        required_bytes = queued_bytes + index_bytes + report_bytes
        if shutil.disk_usage(self.output_directory).free < required_bytes:
            raise OSError(errno.ENOSPC, "No space left on device")

    def _render_frame(self, result: FramePrediction) -> np.ndarray:
        """Write the image files of one frame, and return the overlay of its field of view."""
        frame, prediction = result.frame, result.prediction
        if self.save_masks:
            write_mask(self.output_directory, frame.name, prediction.mask)
        if self.save_probabilities:
            write_probability_map(self.output_directory, frame.name, prediction.probability_map)
        overlay = prediction.draw_view()
        if not frame.timing:
            overlay_path = self.output_directory / get_overlay_path(result.clip, frame)
            with self._record_overlay_error(overlay_path):
                write_image(overlay_path, prediction.view.paste(overlay))
        return overlay

    def _append_frame(self, result: FramePrediction, overlay_future: Future) -> None:
        """Append one frame to ``frames.csv``, the appearance log and the overlay video."""
        if self._has_failed:
            return  # The saved frames must be consecutive.
        try:
            overlay = overlay_future.result()
            self._csv_writer.writerow(
                _format_frame_row(result.frame.frame_index, result.prediction)
            )
            is_new_clip = self.appearance_log.is_new_clip(result.clip)
            self.appearance_log.add_frame(result)
            self._append_overlay(result, overlay, is_new_clip)
            if time.monotonic() - self._last_save_time >= SAVE_INTERVAL_SECONDS:
                self._save_findings()
        except Exception:
            self._has_failed = True
            raise

    def _append_overlay(
        self, result: FramePrediction, overlay: np.ndarray, is_new_clip: bool
    ) -> None:
        """Append a frame to the overlay video. After a failure, that video gets no more frames."""
        view, timing = result.prediction.view, result.frame.timing
        if is_new_clip:
            self._close_video()
        if not timing:
            return
        video_path = self.output_directory / get_overlay_path(result.clip, result.frame)
        video_writer, self._video_writer = self._video_writer, None
        with self._record_overlay_error(video_path):
            if is_new_clip:
                video_writer = VideoWriter(video_path, view, timing, self.overlay_downscale)
            if video_writer:
                video_writer.write(overlay, view, timing)
                self._video_writer = video_writer

    def _close_video(self) -> None:
        video_writer, self._video_writer = self._video_writer, None
        if video_writer:
            with self._record_overlay_error(video_writer.path):
                video_writer.close()

    @contextmanager
    def _record_overlay_error(self, path: Path) -> Iterator[None]:
        try:
            yield
        except (OSError, av.FFmpegError) as error:
            self.appearance_log.overlay_errors.append(f"{path} is incomplete: {error.strerror}")

    def _save_findings(self) -> None:
        """Write the tables of appearances and the report. If one fails, the others are written."""
        appearance_log, directory = self.appearance_log, self.output_directory
        # The callbacks run in reverse order.
        with ExitStack() as stack:
            stack.callback(
                write_prediction_report,
                appearance_log,
                self.model_description,
                directory / REPORT_FILE_NAME,
            )
            stack.callback(appearance_log.update_thumbnails)
            stack.callback(appearance_log.write_candidates_csv, directory / CANDIDATES_FILE_NAME)
            appearance_log.write_csv(directory / POLYPS_FILE_NAME)
        self._last_save_time = time.monotonic()

    def _finalize_outputs(self) -> None:
        # The callbacks run in reverse order, and also after an exception.
        with ExitStack() as stack:
            stack.callback(self._csv_file.close)
            stack.callback(self._save_findings)
            stack.callback(self.appearance_log.close_all_tracks)
            stack.callback(self._close_video)
            stack.callback(self._render_executor.shutdown)
            stack.callback(self._append_executor.shutdown)
            try:
                list(self._append_executor.drain())
            except Exception as error:
                self.appearance_log.is_complete = False
                self.appearance_log.errors.append(str(error))
                raise


def _format_frame_row(frame_index: int, prediction: Prediction) -> list:
    polyps, view = prediction.polyps, prediction.view
    total_area = sum(polyp.area for polyp in polyps)
    cells = {
        "name": escape_formula(prediction.name),
        "frame": frame_index,
        "time_s": format_timestamp(prediction.time),
        "area_px": total_area,
        "area_share": f"{total_area / view.frame.area:.5f}",
        "references": _join_integers(prediction.references),
        "polyps": _join_integers(polyp.track for polyp in polyps),
        "polyp_boxes": "; ".join(_join_integers(polyp.box) for polyp in polyps),
        "polyp_areas_px": _join_integers(polyp.area for polyp in polyps),
    }
    if polyps:
        box = _compute_enclosing_box([polyp.box for polyp in polyps])
        cells.update(x=box.x, y=box.y, width=box.width, height=box.height)
        cells["confidence"] = f"{prediction.confidence:.4f}"
    if not view.is_empty:
        boxes = (view_prediction.view.box for view_prediction in prediction.view_predictions)
        cells["view"] = "; ".join(map(_join_integers, boxes))
    return [cells.get(column, "") for column in FRAMES_CSV_COLUMNS]


def _compute_enclosing_box(boxes: Sequence[Box]) -> Box:
    left = min(box.x for box in boxes)
    top = min(box.y for box in boxes)
    right = max(box.x + box.width for box in boxes)
    bottom = max(box.y + box.height for box in boxes)
    return Box(left, top, right - left, bottom - top)


def _join_integers(values: Iterable[int]) -> str:
    return " ".join(map(str, values))
