"""Export a model as one ONNX file, and verify it against torch."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from .options import add_model_arguments, parse_positive_int


def add_arguments(parser: ArgumentParser) -> None:
    add_model_arguments(parser)
    parser.add_argument("out", type=Path, help="the ONNX file to write")
    parser.add_argument(
        "--frame-size",
        type=parse_positive_int,
        nargs=2,
        metavar=("W", "H"),
        help="accept only frames of this size",
    )
    parser.add_argument(
        "--bare", action="store_true", help="leave the resizing to the caller, for fixed shapes"
    )


def run(args: Namespace) -> None:
    from mmseg_polyp.inference.onnx.export import VERIFICATION_FRAME_COUNT, export_onnx

    result = export_onnx(
        args.model, args.out, size=args.size, frame_size=args.frame_size, bare=args.bare
    )
    if result.frame_size:
        width, height = result.frame_size
        accepted_frames = f"frames of {width} x {height}"
    else:
        accepted_frames = "frames of any size"
    print(f"Wrote {args.out}, for {accepted_frames}. Its metadata documents inputs and outputs.")
    print(
        f"In {result.runtime_name}, on {VERIFICATION_FRAME_COUNT} synthetic frames, no probability "
        f"is more than {result.max_difference:.2g} from predict's."
    )
    if result.has_tracks:
        print("The graph does not apply the track rule, which is in its metadata.")
    if result.has_stills:
        print("The graph does not apply the still rule, which is in its metadata.")
