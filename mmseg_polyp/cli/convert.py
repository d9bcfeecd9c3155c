"""Convert a training checkpoint, or one of the authors' checkpoints, to a model file."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from .options import add_import_argument


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("checkpoint", help="a file, a work directory or a URL")
    parser.add_argument("out", type=Path, help="the model file to write")
    parser.add_argument(
        "--config",
        default="",
        help="the model's config; required for a checkpoint that has no model metadata",
    )
    parser.add_argument("--half", action="store_true", help="store the weights in float16")
    add_import_argument(parser)


def run(args: Namespace) -> None:
    from mmseg_polyp import plugin  # noqa: F401
    from mmseg_polyp.checkpoint.converters import convert_checkpoint
    from mmseg_polyp.config.loading import load_config

    description = convert_checkpoint(
        args.checkpoint, args.out, load_config, config=args.config, half=args.half
    )
    print(f"Converted {description}: {args.out}")
