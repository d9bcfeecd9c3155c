"""Segment polyps in an image, a video, a directory of either, or a live source."""

import logging
import math
from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from .options import (
    add_model_arguments,
    add_runtime_arguments,
    build_inferencer,
    parse_positive_int,
)
from .signals import interrupt_on_termination_signals

if TYPE_CHECKING:
    from mmseg_polyp.data_index.sources import Source

logger = logging.getLogger("mmseg_polyp")


def add_arguments(parser: ArgumentParser) -> None:
    add_model_arguments(parser)
    parser.add_argument(
        "source",
        type=Path,
        nargs="+",
        help="an image, a video, a directory, or a camera such as camera:0",
    )
    parser.add_argument(
        "--one-recording",
        action="store_true",
        help="treat several videos, or those of a directory, as consecutive parts of one recording",
    )
    parser.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="a new or empty output directory"
    )
    parser.add_argument(
        "--view",
        default="auto",
        metavar="auto|full|X,Y,W,H",
        help="the endoscope's field of view in the frame (default: auto)",
    )
    parser.add_argument(
        "--threshold", type=float, metavar="T", help="the probability above which a pixel is polyp"
    )
    parser.add_argument(
        "--no-tracks",
        action="store_true",
        help="disable the model's track rule and still rule, and keep every connected component",
    )
    parser.add_argument(
        "--start",
        type=parse_time,
        default=0,
        metavar="TIME",
        help="the start time in each video, in seconds or as 1:30",
    )
    parser.add_argument("--end", type=parse_time, metavar="TIME", help="the end time in each video")
    parser.add_argument(
        "--every", type=parse_positive_int, default=1, metavar="N", help="process every Nth frame"
    )
    parser.add_argument(
        "--overlay-downscale",
        type=parse_positive_int,
        default=1,
        metavar="N",
        help="divide the overlay video's width and height by N, which is faster and smaller",
    )
    parser.add_argument("--no-masks", action="store_true", help="do not save mask files")
    parser.add_argument(
        "--probabilities", action="store_true", help="also save 8-bit probability maps"
    )
    parser.add_argument(
        "--stills",
        action=BooleanOptionalAction,
        help="treat a directory's images as unrelated, or as video frames (default: inferred)",
    )
    add_runtime_arguments(parser)


def parse_time(text: str) -> float:
    """Parse a time such as 90, 1:30 or 0:01:30 into seconds. An argparse type."""
    error = ArgumentTypeError(f"expected a time such as 90, 1:30 or 0:01:30, got {text!r}")
    fields = text.split(":")
    if len(fields) > 3 or "-" in text:
        raise error
    try:
        return sum(float(field) * 60**exponent for exponent, field in enumerate(reversed(fields)))
    except ValueError:
        raise error from None


def run(args: Namespace) -> None:
    import cv2

    from mmseg_polyp.fileio.outputs import require_empty_directory
    from mmseg_polyp.fileio.video_reader import TimeRange
    from mmseg_polyp.inference.prediction_writer import REPORT_FILE_NAME, save_predictions
    from mmseg_polyp.inference.recording import resolve_source
    from mmseg_polyp.visualization.prediction_report import format_count

    require_empty_directory(args.out)
    # Frames are processed in parallel, so OpenCV's own threads would only compete for cores.
    cv2.setNumThreads(1)
    time_range = TimeRange(args.start, args.end, args.every)
    source = resolve_source(args.source, args.stills, time_range, args.one_recording)
    frame_count = source.count_frames()
    live_source = source.clips[0].live_source
    inferencer = build_inferencer(
        args,
        args.model,
        math.inf if live_source else frame_count,
        view=args.view,
        threshold=args.threshold,
        tracks=not args.no_tracks,
    )
    stop_hint = ". Press Ctrl-C to stop" if live_source else ""
    print(f"Running in {inferencer.runtime}{stop_hint}", flush=True)
    if args.stills is None and (inferencer.track_rule or inferencer.metadata.is_stateful):
        _log_inferred_directory_types(source)

    with interrupt_on_termination_signals():
        try:
            appearance_log = save_predictions(
                inferencer,
                source,
                args.out,
                save_masks=not args.no_masks,
                save_probabilities=args.probabilities,
                expected_frame_count=frame_count,
                overlay_downscale=args.overlay_downscale,
            )
        finally:
            if source.skipped_paths:
                logger.warning(source.format_skipped_paths())

    if appearance_log.empty_view_count:
        logger.warning(
            "no tissue was detected in %s, whose overlays are black and whose masks may be empty; "
            "use --view full for non-endoscopic images, or --view X,Y,W,H",
            format_count(appearance_log.empty_view_count, "frame"),
        )
    summary = appearance_log.format_summary()
    if live_source:
        dropped_frames = format_count(live_source.dropped_frame_count, "frame")
        summary += f", and dropped {dropped_frames} to run in real time"
    print(f"{summary}. See {args.out / REPORT_FILE_NAME}")


def _log_inferred_directory_types(source: Source) -> None:
    directories = [clip for clip in source.clips if len(clip.images) > 1]
    stills_count = sum(clip.is_stills for clip in directories)
    video_count = len(directories) - stills_count
    message = "treating the images in %d of %d directories as %s; override with %s"
    if stills_count:
        logger.warning(message, stills_count, len(directories), "unrelated", "--no-stills")
    if video_count:
        logger.warning(message, video_count, len(directories), "video frames", "--stills")
