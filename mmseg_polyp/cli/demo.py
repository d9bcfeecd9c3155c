"""Generate data, train and test two small models, and draw their results. It needs no download."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from .options import print_progress


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, metavar="DIR", help="default: a new work_dirs/demo")


def run(args: Namespace) -> None:
    from mmseg_polyp.apis import run_demo
    from mmseg_polyp.evaluation.tables import format_terminal_table

    output = run_demo(args.out, on_progress=print_progress)
    print(f"\n{format_terminal_table(output.comparison.rows)}", flush=True)
    print(f"Report: {output.report_path}", file=sys.stderr)
    print(f"Overlays: {' and '.join(map(str, output.overlay_directories))}")
    model_path, video_directory = output.directory / "cma", output.directory / "video"
    print(f"Next: mmseg-polyp predict {model_path} YOUR_VIDEO.mp4 --out {video_directory}")
