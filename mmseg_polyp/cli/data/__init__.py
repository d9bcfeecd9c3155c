"""List, check, import or generate a dataset, or sample frames to label."""

from argparse import ArgumentParser, Namespace

from . import check_dataset, generate_dataset, import_annotations, list_frames, sample_frames

ACTIONS = {
    "list": list_frames,
    "check": check_dataset,
    "sample": sample_frames,
    "import": import_annotations,
    "generate": generate_dataset,
}


def add_arguments(parser: ArgumentParser) -> None:
    subparsers = parser.add_subparsers(metavar="ACTION", required=True)
    for name, module in ACTIONS.items():
        subparser = subparsers.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(subparser)
        subparser.set_defaults(run_action=module.run)


def run(args: Namespace) -> int:
    return args.run_action(args)
