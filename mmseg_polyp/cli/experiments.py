"""Train and test a list of configs, skip those that are finished, and compare them."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from mmseg_polyp.errors import PolypError

from .options import add_config_arguments, parse_positive_int, print_progress


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "configs", nargs="+", metavar="CONFIG", help="a path, a name, or a pattern like 'pld_*'"
    )
    parser.add_argument(
        "--work-dir",
        type=Path,
        default="work_dirs/experiments",
        metavar="DIR",
        help="receives a directory for each run, and report.html",
    )
    parser.add_argument("--seeds", type=int, nargs="+", metavar="N", help="train once with each")
    parser.add_argument(
        "--folds",
        type=parse_positive_int,
        metavar="N",
        help="cross-validate on the training patients",
    )
    add_config_arguments(parser)


def run(args: Namespace) -> None:
    from mmseg_polyp.apis import run_experiments
    from mmseg_polyp.config.cfg_options import parse_cfg_options
    from mmseg_polyp.evaluation.tables import format_terminal_table

    output = run_experiments(
        args.configs,
        args.work_dir,
        seeds=args.seeds,
        fold_count=args.folds,
        cfg_options=parse_cfg_options(args.cfg_options),
        data_root=args.data_root,
        amp=args.amp,
        imports=args.imports,
        on_progress=print_progress,
    )
    if output.comparison:
        print(format_terminal_table(output.comparison.rows), flush=True)
        print(f"Report: {output.report_path}", file=sys.stderr)
    elif not output.failed_runs:
        print("There is no table: only PolypMetric writes results to compare.")
    if output.failed_runs:
        raise PolypError(f"these runs failed: {', '.join(output.failed_runs)}")
