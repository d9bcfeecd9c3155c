"""Summarize the frames in a directory, and write them as a manifest."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from mmseg_polyp.errors import DatasetError

from .summary import print_summary


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("root", type=Path, metavar="DIR", help="the dataset's root directory")
    parser.add_argument("--out", type=Path, metavar="FILE", help="write a manifest to this file")
    parser.add_argument(
        "--images", default="", metavar="NAME", help="the name of the image directories"
    )
    parser.add_argument(
        "--masks", default="", metavar="NAME", help="the name of the mask directories"
    )
    parser.add_argument(
        "--folders",
        default="",
        choices=("clips", "stills"),
        help="what subdirectories with ambiguous names contain",
    )
    parser.add_argument(
        "--polyp-free",
        type=Path,
        nargs="+",
        action="extend",
        default=[],
        metavar="DIR",
        help="directories of frames that are known to show no polyp",
    )


def run(args: Namespace) -> int:
    from mmseg_polyp.data_index.indexing import index_dataset
    from mmseg_polyp.data_index.layouts.hints import LayoutHints
    from mmseg_polyp.data_index.manifest import write_manifest
    from mmseg_polyp.data_index.summary import describe_unpaired_files
    from mmseg_polyp.fileio.outputs import require_new_path

    if args.out:
        require_new_path(args.out)
    hints = LayoutHints(
        image_directory_name=args.images,
        mask_directory_name=args.masks,
        directory_type=args.folders,
        polyp_free_directories=tuple(
            _resolve_polyp_free_directory(path, args.root) for path in args.polyp_free
        ),
    )
    frames, warnings = index_dataset(args.root, hints)
    print_summary(frames, warnings + describe_unpaired_files(frames))
    if args.out:
        write_manifest(args.out, frames)
        print(f"Wrote {len(frames)} frames to {args.out}")
    return 0


def _resolve_polyp_free_directory(path: Path, root: Path) -> Path:
    """Interpret ``path`` relative to the working directory, or else to ``root``."""
    directory = path if path.is_dir() else root / path
    if not directory.is_dir() or not directory.resolve().is_relative_to(root.resolve()):
        raise DatasetError(f"--polyp-free must be a directory in {root}, got {directory}")
    return directory
