"""List the bundled configs, or copy one."""

from argparse import ArgumentParser, Namespace
from itertools import groupby
from pathlib import Path

from mmseg_polyp.config.lookup import find_config, list_bundled_configs
from mmseg_polyp.errors import PolypError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", help="print this config's path, for mmseg's own tools")
    parser.add_argument(
        "--copy", type=Path, metavar="FILE", help="write it with its bases inlined, for editing"
    )


def run(args: Namespace) -> None:
    if args.copy:
        _copy_config(args.name, args.copy)
    elif args.name:
        print(find_config(args.name))
    else:
        config_paths = list_bundled_configs().values()
        for directory_name, paths in groupby(config_paths, key=lambda path: path.parent.name):
            print(f"{directory_name}:")
            for path in paths:
                print(f"  {path.stem}")


def _copy_config(name: str | None, destination: Path) -> None:
    from mmseg_polyp.fileio.outputs import require_new_path, write_text

    if not name or destination.suffix != ".py":
        raise PolypError("--copy takes a config's name, and a file that ends in .py")
    require_new_path(destination)
    path = find_config(name)
    from mmseg_polyp.config.dumping import dump_standalone_config

    write_text(destination, dump_standalone_config(path))
    print(f"Wrote {destination}")
