"""Measure a model's size, latency, throughput and peak memory."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from .options import (
    add_import_argument,
    add_runtime_arguments,
    add_size_argument,
    build_inferencer,
    parse_positive_int,
)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "model", metavar="CONFIG|MODEL", help="a model, or a config to run with random weights"
    )
    add_size_argument(parser)
    parser.add_argument(
        "--frame-size",
        type=parse_positive_int,
        nargs=2,
        default=(1158, 1008),
        metavar=("W", "H"),
        help="the size of frames and masks (default: SUN-SEG's 1158 1008)",
    )
    parser.add_argument(
        "--frames",
        type=parse_positive_int,
        default=100,
        help="the number of timed frames (default: 100)",
    )
    add_runtime_arguments(parser)
    add_import_argument(parser)


def run(args: Namespace) -> None:
    from mmseg_polyp.evaluation.tables import format_terminal_table
    from mmseg_polyp.fileio.images import check_image_size
    from mmseg_polyp.inference.benchmark import (
        measure_complexity,
        measure_input_size,
        measure_speed,
        resolve_benchmark_model,
    )

    frame_width, frame_height = args.frame_size
    check_image_size(frame_width, frame_height, "the frame")
    inferencer = build_inferencer(args, resolve_benchmark_model(args.model), args.frames)
    complexity = measure_complexity(inferencer, args.frame_size)
    input_width, input_height = measure_input_size(inferencer, args.frame_size)
    speed = measure_speed(inferencer, args.frame_size, args.frames)

    sizes = f"{input_width} x {input_height}, from frames of {frame_width} x {frame_height}"
    rows = [[Path(args.model).name, str(inferencer.runtime)], ["input", sizes]]
    rows.extend([name, f"{value:,}"] for name, value in complexity.items())
    rows.extend([name, f"{value:.1f}"] for name, value in speed.items())
    print(format_terminal_table(rows))
