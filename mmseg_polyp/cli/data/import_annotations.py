"""Convert the export of an annotation tool to masks and a manifest."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from shlex import quote

from mmseg_polyp.errors import DatasetError

from ..signals import interrupt_on_termination_signals
from .summary import print_summary

# The command-line syntax for each parameter that an ImportParameterError can name.
PARAMETER_USAGE = {
    "labels": "--labels LABEL...",
    "background_labels": "--background LABEL...",
    "empty_mask": "--empty polyp-free",
    "image_directory": "--images DIR",
    "video_path": "data import VIDEO --masks SOURCE",
    "first_frame": "--first-frame 1",
    "patients": "--patients folders or --patients unknown",
}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "source",
        type=Path,
        help="a COCO, CVAT, Label Studio, LabelMe or YOLO export, masks, or a video",
    )
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="a new directory")
    parser.add_argument(
        "--labels",
        nargs="+",
        action="extend",
        default=[],
        metavar="LABEL",
        help="the labels that count as polyp",
    )
    parser.add_argument(
        "--background",
        nargs="+",
        action="extend",
        default=[],
        metavar="LABEL",
        help="the labels that are certainly not polyp",
    )
    parser.add_argument("--images", type=Path, metavar="DIR", help="the directory of the images")
    parser.add_argument(
        "--masks", type=Path, metavar="SOURCE", help="a video's annotations, named by frame number"
    )
    parser.add_argument(
        "--first-frame",
        type=int,
        default=0,
        metavar="N",
        help="the number of the video's first frame (default: 0)",
    )
    parser.add_argument(
        "--labelled-only",
        action="store_true",
        help="write only the labelled frames of the video, as stills of one patient",
    )
    parser.add_argument(
        "--empty",
        choices=("polyp-free", "unlabelled"),
        help="how to record an image with no polyp annotation (default: as the source states)",
    )
    parser.add_argument(
        "--patients",
        default="",
        choices=("folders", "unknown"),
        help="whether each top-level directory of images is one patient",
    )


def run(args: Namespace) -> int:
    from mmseg_polyp.data_index.converters import AnnotationImporter, ImportParameterError
    from mmseg_polyp.data_index.records import POLYP_FREE, UNLABELLED
    from mmseg_polyp.fileio.dicom import is_dicom
    from mmseg_polyp.fileio.video_reader import VIDEO_SUFFIXES

    is_video = (
        bool(args.masks) or args.source.suffix.lower() in VIDEO_SUFFIXES or is_dicom(args.source)
    )
    if is_video and not args.masks and args.empty != "polyp-free":
        raise DatasetError(
            f"{args.source} is a video: pass its masks or annotations with --masks or, if no frame "
            "has a polyp, pass --empty polyp-free"
        )
    if args.masks and args.source.is_dir():
        raise DatasetError(
            f"--masks requires a video file, but {args.source} is a directory. "
            "For directories, see mmseg-polyp data list"
        )
    if args.labelled_only and not args.masks:
        raise DatasetError("--labelled-only requires a video file and --masks")
    importer = AnnotationImporter(
        source=args.masks or args.source,
        output_directory=args.out,
        labels=args.labels,
        image_directory=args.images,
        video_path=args.source if is_video else None,
        first_frame=args.first_frame,
        empty_mask={"polyp-free": POLYP_FREE, "unlabelled": UNLABELLED}.get(args.empty),
        patients=args.patients,
        background_labels=args.background,
        labelled_only=args.labelled_only,
    )
    try:
        with interrupt_on_termination_signals():
            frames, warnings = importer.import_dataset()
    except ImportParameterError as error:
        usage = ", or ".join(PARAMETER_USAGE[parameter] for parameter in error.parameters)
        raise DatasetError(f"{error} ({usage})") from error
    print_summary(frames, warnings)
    if importer.undecided_count:
        print("If those images were reviewed and have no polyp, add --empty polyp-free")
    print(f"Use it with --data-root {quote(str(args.out))}")
    return 0
