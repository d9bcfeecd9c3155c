"""Choose a model's threshold, track rule and still rule on validation data."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from .options import add_import_argument
from .score import add_event_arguments
from .signals import interrupt_on_termination_signals

RATE_HELP = {
    "--max-false-alarm-rate": "the fraction of polyp-free frames with any foreground; it holds "
    "for stills and for video separately",
    "--max-still-false-alarm-rate": "another limit for still images",
    "--max-video-false-alarm-rate": "another limit for video",
    "--max-false-events": "the false events per minute of video",
}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "model", help="a name from mmseg-polyp models, a model file, or a work directory"
    )
    parser.add_argument(
        "--data-root",
        type=Path,
        required=True,
        metavar="DATA",
        help="a directory or a manifest, whose val split is used",
    )
    parser.add_argument(
        "--out", type=Path, required=True, metavar="MODEL", help="the new model file, a .pth"
    )
    for flag, help_text in RATE_HELP.items():
        parser.add_argument(flag, type=float, metavar="RATE", help=help_text)
    add_event_arguments(parser)
    parser.add_argument(
        "--val-fraction",
        type=float,
        metavar="FRACTION",
        help="use the patients that train --val-fraction held out",
    )
    add_import_argument(parser)


def run(args: Namespace) -> None:
    from mmseg_polyp.apis import calibrate_model
    from mmseg_polyp.evaluation.calibration import format_calibration

    with interrupt_on_termination_signals():
        output = calibrate_model(
            args.model,
            args.data_root,
            args.out,
            max_false_alarm_rate=args.max_false_alarm_rate,
            max_still_false_alarm_rate=args.max_still_false_alarm_rate,
            max_video_false_alarm_rate=args.max_video_false_alarm_rate,
            max_false_events=args.max_false_events,
            min_duration=args.min_duration,
            fps=args.fps,
            val_fraction=args.val_fraction,
        )
    print(format_calibration(output.calibration))
    print(f"\nModel: {output.model_path}\nFigure: {output.figure_path}")
