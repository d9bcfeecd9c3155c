"""Score probability maps or masks saved by any program."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mmseg_polyp.evaluation.results import Results

FROC_HELP = "draw the FROC curves, as .png or .pdf"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "prediction_directory",
        type=Path,
        metavar="PRED_DIR",
        help="a directory of probability maps or masks",
    )
    parser.add_argument(
        "ground_truth_path",
        type=Path,
        metavar="DATA",
        help="a dataset, a manifest, or a directory of masks",
    )
    parser.add_argument(
        "--protocol",
        choices=("image", "sun-seg", "events"),
        help="default: sun-seg for clips, image for still images; events scores whole clips, and "
        "requires the data to support event metrics",
    )
    add_event_arguments(parser)
    parser.add_argument("--froc", type=Path, metavar="FILE", help=FROC_HELP)
    parser.add_argument("--json", type=Path, metavar="FILE", help="save the scores as JSON")
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="save per-frame metrics, for the compare command"
    )


def add_event_arguments(parser: ArgumentParser, default_min_duration: float | None = 0.5) -> None:
    """Add the options of event metrics, which ``test`` and ``calibrate`` have too."""
    parser.add_argument(
        "--min-duration",
        type=float,
        default=default_min_duration,
        metavar="SECONDS",
        help="how long hits or false components must last to count as an event (default: 0.5)",
    )
    parser.add_argument("--fps", type=float, help="the frame rate of clips that state no times")


def require_froc_path(path: Path | None) -> None:
    """Validate ``--froc``, if it is set."""
    if path:
        from mmseg_polyp.visualization.figures import require_new_figure_path

        require_new_figure_path(path)


def save_froc(path: Path | None, results: Results) -> None:
    """Write the figure of ``--froc``, if it is set."""
    if path:
        from mmseg_polyp.evaluation.results import get_froc_curves
        from mmseg_polyp.visualization.froc_figure import write_froc_figure

        write_froc_figure(path, *get_froc_curves(results))


def run(args: Namespace) -> None:
    from mmseg_polyp.evaluation.event_table import format_results
    from mmseg_polyp.evaluation.results import RESULTS_FILE_NAME, SUMMARY_SIGNATURE, write_summary
    from mmseg_polyp.evaluation.scoring import score_directories, write_scoring_results
    from mmseg_polyp.fileio.outputs import require_new_path, require_replaceable

    # The output paths are validated first, because scoring can take minutes.
    if args.json:
        require_replaceable(args.json, SUMMARY_SIGNATURE)
    if args.out:
        require_new_path(args.out / RESULTS_FILE_NAME)
    require_froc_path(args.froc)
    results, warnings = score_directories(
        args.prediction_directory,
        args.ground_truth_path,
        args.protocol,
        args.min_duration,
        args.fps,
    )
    print("\n".join([format_results(results), *warnings]))
    if args.json:
        write_summary(args.json, results)
    if args.out:
        write_scoring_results(
            args.out, results, args.prediction_directory, args.ground_truth_path, args.protocol
        )
    save_froc(args.froc, results)
