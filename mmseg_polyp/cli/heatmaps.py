"""Draw heat maps of PLD's intermediate features, or of CMA's attention."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from mmseg_polyp.errors import PolypError

from .options import add_model_arguments

OUTPUT_SUFFIXES = (".png", ".jpg", ".jpeg")


def add_arguments(parser: ArgumentParser) -> None:
    add_model_arguments(parser)
    parser.add_argument("source", type=Path, help="an image, a video, or a directory of frames")
    parser.add_argument(
        "--out", type=Path, required=True, metavar="FILE", help="the PNG or JPEG file to create"
    )
    parser.add_argument("--frame", type=int, help="the frame index (default: the middle frame)")


def run(args: Namespace) -> None:
    from mmseg_polyp.data_index.sources import find_source
    from mmseg_polyp.fileio.images import write_image
    from mmseg_polyp.fileio.outputs import require_new_path

    require_new_path(args.out)
    if args.out.suffix.lower() not in OUTPUT_SUFFIXES:
        raise PolypError(f"--out must end in .png or .jpg, got {args.out}")
    clips = find_source(args.source).clips
    if len(clips) > 1:
        raise PolypError(f"source must be one clip, but {args.source} contains {len(clips)} clips")

    # Imported after the argument checks, because importing torch takes seconds.
    from mmseg_polyp.inference.inferencer import PolypInferencer
    from mmseg_polyp.visualization.heatmaps import draw_heatmaps

    inferencer = PolypInferencer(args.model, args.size, backend="torch", device="cpu")
    write_image(args.out, draw_heatmaps(inferencer, clips[0], args.frame))
    print(f"Wrote {args.out}")
