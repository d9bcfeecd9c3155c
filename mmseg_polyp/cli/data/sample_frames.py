"""Select the frames of videos that are most worth labelling, and pre-label them with a model."""

import logging
from argparse import ArgumentParser, Namespace
from pathlib import Path
from shlex import quote

from ..options import (
    add_import_argument,
    add_runtime_arguments,
    add_size_argument,
    build_inferencer,
    parse_positive_int,
)
from ..signals import interrupt_on_termination_signals

logger = logging.getLogger("mmseg_polyp")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "videos", type=Path, nargs="+", metavar="VIDEO", help="a video, or a directory of videos"
    )
    parser.add_argument(
        "--model",
        type=Path,
        required=True,
        help="a name from mmseg-polyp models, a model file, or a work directory",
    )
    parser.add_argument(
        "--count", type=parse_positive_int, required=True, metavar="N", help="frames in total"
    )
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="a new directory")
    parser.add_argument(
        "--view",
        default="auto",
        metavar="auto|full|X,Y,W,H",
        help="the region of the frame that is written (default: auto, the detected tissue)",
    )
    parser.add_argument(
        "--every", type=parse_positive_int, default=1, metavar="N", help="examine every Nth frame"
    )
    add_size_argument(parser)
    add_import_argument(parser)
    add_runtime_arguments(parser)


def run(args: Namespace) -> int:
    from mmseg_polyp.data_index.sources import UnreadableInputError
    from mmseg_polyp.fileio.outputs import require_empty_directory
    from mmseg_polyp.fileio.video_reader import TimeRange
    from mmseg_polyp.inference.frame_sampling import find_videos, sample_frames

    require_empty_directory(args.out)
    videos = find_videos(args.videos, TimeRange(every=args.every))
    if videos.skipped_paths:
        logger.warning(videos.format_skipped_paths())
    inferencer = build_inferencer(
        args, args.model, videos.count_frames(), view=args.view, tracks=False
    )
    with interrupt_on_termination_signals():
        frames, examined_count, errors = sample_frames(inferencer, videos, args.count, args.out)
    for clip in videos.clips:
        print(f"{clip.name}: {sum(frame.video == clip.name for frame in frames)} frames")
    if len(frames) < args.count:
        logger.warning("only %d frames are in focus and distinct from each other", len(frames))
    print(
        f"Wrote {len(frames)} of {examined_count} frames to {args.out}, with model-labelled masks. "
        f"Correct them, then run: mmseg-polyp data import {quote(str(args.out))} --out DIR"
    )
    if errors:
        raise UnreadableInputError(*errors)
    return 0
