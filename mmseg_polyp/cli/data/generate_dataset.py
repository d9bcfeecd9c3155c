"""Generate synthetic colonoscopy data in the layouts of PraNet's split and SUN-SEG."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..options import add_size_argument, parse_positive_int

DEFAULT_IMAGE_SIZE = (320, 256)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "root", type=Path, metavar="DIR", help="the directory in which to write polyp/ and SUN-SEG/"
    )
    parser.add_argument("--images", type=int, default=200, help="training images (default: 200)")
    parser.add_argument("--clips", type=int, default=48, help="training clips (default: 48)")
    parser.add_argument(
        "--length", type=parse_positive_int, default=12, help="frames per clip (default: 12)"
    )
    parser.add_argument("--seed", type=int, default=0, help="the random seed (default: 0)")
    add_size_argument(parser, "the image size (default: 320 256)")


def run(args: Namespace) -> int:
    from mmseg_polyp.datasets.synthetic.generation import generate_clips, generate_images
    from mmseg_polyp.fileio.images import check_image_size
    from mmseg_polyp.fileio.outputs import require_empty_directory

    width, height = args.size or DEFAULT_IMAGE_SIZE
    check_image_size(width, height, "--size")
    image_root = args.root / "polyp"
    clip_root = args.root / "SUN-SEG"
    require_empty_directory(image_root)
    require_empty_directory(clip_root)
    seed = abs(args.seed)
    if args.images > 0:
        generate_images(image_root, args.images, (width, height), seed)
        print(f"Generated images: {image_root}")
    if args.clips > 0:
        generate_clips(clip_root, args.clips, args.length, (width, height), seed)
        print(f"Generated clips: {clip_root}")
    return 0
