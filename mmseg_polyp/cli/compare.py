"""Compare methods in tables for a paper, figures and an HTML report."""

import re
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path

from .options import parse_positive_int


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "run_paths",
        nargs="+",
        type=Path,
        metavar="RUN",
        help="a results file, or a directory written by test, score --out or experiments",
    )
    parser.add_argument(
        "--measure",
        dest="metric",
        default="mean_dice",
        metavar="METRIC",
        help="the metric for intervals and paired differences (default: mean_dice)",
    )
    parser.add_argument(
        "--baseline", metavar="METHOD", help="what differences are relative to (default: the first)"
    )
    parser.add_argument(
        "--sets", nargs="+", default=[], metavar="SET", help="the test sets to show, in order"
    )
    parser.add_argument(
        "--name",
        dest="display_names",
        type=_parse_display_name,
        action="append",
        default=[],
        metavar="NAME=TEXT",
        help="the display name of a method, set, metric or attribute; may be repeated. "
        r"Write \= for an = in NAME",
    )
    parser.add_argument(
        "--report",
        type=Path,
        default="report.html",
        metavar="FILE",
        help="the path of the HTML report (default: report.html)",
    )

    table_group = parser.add_argument_group("table")
    table_group.add_argument(
        "--table",
        dest="table_type",
        choices=("details", "datasets", "differences", "attributes", "events"),
        help="default: datasets with --metrics, --costs or --published, and else details",
    )
    table_group.add_argument(
        "--format",
        dest="table_format",
        default="terminal",
        choices=("terminal", "markdown", "csv", "latex"),
        help="the table format (default: terminal)",
    )
    table_group.add_argument(
        "--metrics", nargs="+", default=[], metavar="METRIC", help="default: that of --measure"
    )
    table_group.add_argument(
        "--costs",
        nargs="+",
        default=[],
        choices=("parameters", "multiply_adds", "frames_per_second"),
        help="further columns of the datasets table",
    )
    table_group.add_argument(
        "--published", action="store_true", help="add published scores to the datasets table"
    )

    figure_group = parser.add_argument_group("figures, as .png or .pdf")
    figure_group.add_argument(
        "--figure", type=Path, metavar="FILE", help="draw the methods' masks side by side"
    )
    frames_group = figure_group.add_mutually_exclusive_group()
    frames_group.add_argument(
        "--frames", nargs="+", default=[], metavar="NAME", help="the frames of --figure"
    )
    frames_group.add_argument(
        "--frame-count",
        type=parse_positive_int,
        metavar="N",
        help="show the N frames on which the methods differ most (default: 5)",
    )
    figure_group.add_argument("--froc", type=Path, metavar="FILE", help="draw the FROC curves")


def run(args: Namespace) -> None:
    from mmseg_polyp.errors import PolypError
    from mmseg_polyp.evaluation.comparison import compare_runs
    from mmseg_polyp.evaluation.tables import format_table
    from mmseg_polyp.fileio.outputs import require_replaceable
    from mmseg_polyp.visualization.comparison_report import (
        REPORT_SIGNATURE,
        write_comparison_report,
    )
    from mmseg_polyp.visualization.figures import require_new_figure_path, save_figure

    if (args.frames or args.frame_count) and not args.figure:
        raise PolypError("--frames and --frame-count require --figure FILE")
    require_replaceable(args.report, REPORT_SIGNATURE)
    for path in filter(None, [args.figure, args.froc]):
        require_new_figure_path(path)
    comparison = compare_runs(
        args.run_paths, args.metric, args.baseline, args.sets, dict(args.display_names)
    )
    table = comparison.build_table(args.table_type, args.metrics, args.costs, args.published)
    print(format_table(table, args.table_format), flush=True)
    has_default_table = not (args.table_type or args.metrics or args.costs or args.published)
    if has_default_table and args.table_format == "terminal" and comparison.events_table:
        print(f"\n{format_table(comparison.events_table, 'terminal')}", flush=True)
    if args.figure:
        from mmseg_polyp.visualization.qualitative_figure import write_qualitative_figure

        write_qualitative_figure(args.figure, comparison, args.frames, args.frame_count)
    if args.froc:
        from mmseg_polyp.visualization.froc_figure import draw_comparison_froc

        save_figure(draw_comparison_froc(comparison), args.froc)
    write_comparison_report(args.report, comparison)
    print(f"Report: {args.report}", file=sys.stderr)


def _parse_display_name(text: str) -> tuple[str, str]:
    match = re.fullmatch(r"((?:\\=|[^=])++)=(.+)", text, re.DOTALL)
    if not match:
        raise ArgumentTypeError(f"expected NAME=TEXT, got {text!r}")
    return match[1].replace(r"\=", "="), match[2]
