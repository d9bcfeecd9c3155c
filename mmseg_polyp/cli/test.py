"""Score a checkpoint on all the test subsets of a config."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from .options import add_run_arguments, load_run_config
from .score import FROC_HELP, add_event_arguments, require_froc_path, save_froc


def add_arguments(parser: ArgumentParser) -> None:
    add_run_arguments(parser)
    parser.add_argument("checkpoint", help="a checkpoint, a model file, a URL, or a work directory")
    parser.add_argument("--out", type=Path, metavar="DIR", help="save masks and probability maps")
    parser.add_argument("--json", type=Path, metavar="FILE", help="save the scores")
    parser.add_argument(
        "--split", choices=("train", "val", "test"), help="score this split instead of the config's"
    )
    parser.add_argument(
        "--val-fraction",
        type=float,
        metavar="FRACTION",
        help="score the patients that train --val-fraction held out",
    )
    add_event_arguments(parser, default_min_duration=None)
    parser.add_argument("--froc", type=Path, metavar="FILE", help=FROC_HELP)
    parser.add_argument(
        "--tta",
        action="store_true",
        help="use the config's tta_model and tta_pipeline, by default flips (image models)",
    )
    parser.add_argument(
        "--use-config",
        action="store_true",
        help="where the config and the checkpoint differ, follow the config",
    )
    parser.add_argument("--show", action="store_true", help="display mmseg's visualizations")
    parser.add_argument("--show-dir", metavar="DIR", help="save mmseg's visualizations")
    parser.add_argument("--wait-time", type=float, default=2, help="seconds to display each image")


def run(args: Namespace) -> None:
    cfg = load_run_config(args)
    from mmseg_polyp.apis.test import enable_visualization, find_checkpoint_work_dir, test_model
    from mmseg_polyp.config.launch import is_rank_zero
    from mmseg_polyp.evaluation.event_table import format_results
    from mmseg_polyp.evaluation.results import SUMMARY_SIGNATURE, write_summary
    from mmseg_polyp.evaluation.tables import format_terminal_table
    from mmseg_polyp.fileio.outputs import require_replaceable

    if args.json:
        require_replaceable(args.json, SUMMARY_SIGNATURE)
    require_froc_path(args.froc)
    if not args.work_dir:
        cfg.work_dir = str(find_checkpoint_work_dir(args.checkpoint) or cfg.work_dir)
    if args.show or args.show_dir:
        enable_visualization(cfg, args.show, args.show_dir, args.wait_time)
    output = test_model(
        cfg,
        args.checkpoint,
        output_directory=args.out,
        tta=args.tta,
        amp=args.amp,
        use_config=args.use_config,
        fold=args.fold,
        split=args.split,
        val_fraction=args.val_fraction,
        min_duration=args.min_duration,
        fps=args.fps,
    )
    if not is_rank_zero(cfg):
        return
    if output.subsets:
        print(f"\n{format_results(output.subsets)}\nResults: {output.results_path}")
    if output.other_metrics:
        rows = [[name, f"{value:g}"] for name, value in output.other_metrics.items()]
        print(format_terminal_table([["metric", "value"], *rows]))
    if args.json:
        write_summary(args.json, output.subsets, output.other_metrics)
    save_froc(args.froc, output.subsets)
