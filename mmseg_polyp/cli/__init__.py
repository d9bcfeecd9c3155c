"""The ``mmseg-polyp`` command. Each command's module imports what it needs only when it runs."""

import argparse
import io
import logging
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module

from mmseg_polyp import __version__
from mmseg_polyp.config.imports import import_modules
from mmseg_polyp.errors import PolypError
from mmseg_polyp.utils.installation import check_opencv

__all__ = ["main"]

COMMANDS = (
    "demo",
    "train",
    "test",
    "score",
    "calibrate",
    "predict",
    "convert",
    "export",
    "compare",
    "heatmaps",
    "experiments",
    "benchmark",
    "data",
    "configs",
    "models",
)


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command in ``argv``, by default ``sys.argv[1:]``, and return its exit status."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # A name from the user's data may have characters that the terminal's encoding lacks.
            stream.reconfigure(errors="backslashreplace")
    args = _build_parser().parse_args(argv)
    try:
        with _log_to_stderr():
            check_opencv()
            import_modules(getattr(args, "imports", ()))
            return args.run(args) or 0
    except (PolypError, OSError) as error:
        print(f"error: {_format_error(error)}", file=sys.stderr)
        return 1
    except MemoryError:
        print("error: out of memory", file=sys.stderr)
        return 1
    except KeyboardInterrupt as interrupt:
        print(f"interrupted: {interrupt}" if interrupt.args else "interrupted", file=sys.stderr)
        return 130


def _build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="mmseg-polyp",
        description="Segment polyps in colonoscopy images and video.",
        suggest_on_error=True,
    )
    parser.add_argument("--version", action="version", version=__version__)
    subparsers = parser.add_subparsers(metavar="COMMAND", required=True)
    for name in COMMANDS:
        module = import_module(f"{__name__}.{name}")
        subparser = subparsers.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(subparser)
        subparser.set_defaults(run=module.run)
    return parser


@contextmanager
def _log_to_stderr() -> Iterator[None]:
    """Print the records of the package's logger as ``note: ...`` for the duration of a command."""
    logger = logging.getLogger("mmseg_polyp")
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(logging.Formatter("note: %(message)s"))
    previous_level = logger.level
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(previous_level)


def _format_error(error: Exception) -> str:
    """Format ``error`` as one line."""
    message = str(error)
    if isinstance(error, PolypError):
        # torch re-raises the exception of a data loader worker with its traceback as the message.
        message = message.rpartition(f"{type(error).__name__}: ")[2]
    return " ".join(message.strip().splitlines())
