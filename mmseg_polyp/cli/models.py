"""Print the model cards of the bundled models."""

from argparse import ArgumentParser, Namespace

from mmseg_polyp.checkpoint.paths import list_bundled_models


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", choices=list(list_bundled_models()), help="default: all")


def run(args: Namespace) -> None:
    for name, path in list_bundled_models().items():
        if args.name in (None, name):
            print(path.with_suffix(".md").read_text("utf-8"))
