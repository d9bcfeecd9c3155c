"""Time the predict command against Ultralytics' YOLO26n-seg on OpenVINO, with warm caches."""

import argparse
import os
import shutil
import statistics
import subprocess
import tempfile
from contextlib import chdir
from itertools import cycle, islice
from pathlib import Path

import cv2
from benchmark_utils import (
    CLI_COMMAND,
    ResourceUsage,
    describe_machine,
    measure_command,
    write_video,
)
from synthetic_screen import compose_screen, iter_validation_images

from mmseg_polyp.fileio.images import write_image
from mmseg_polyp.inference.backends import backend_supports_bfloat16

YOLO_EXPORT_SCRIPT = """
from ultralytics import YOLO
YOLO("yolo26n-seg.yaml").export(format="openvino", imgsz=256)
"""
YOLO_PREDICT_SCRIPT = """
import os, sys
from ultralytics import YOLO
model = YOLO("yolo26n-seg_openvino_model", task="segment")
options = dict(imgsz=256, save=True, stream=True, verbose=False, project=os.path.abspath("out"))
for _ in model.predict(sys.argv[1], **options):
    pass
"""
BASELINE_NAME = "Ultralytics"
FRAME_COUNT = 600
SD_SIZE = (720, 576)
INPUT_FILES = {
    f"{FRAME_COUNT} frames, 720 x 576": "sd.mp4",
    f"{FRAME_COUNT} frames, 1080p screen": "hd.mp4",
    "one image": "image.jpg",
}


def write_input_files(polypgen_root: Path) -> None:
    first_image = next(iter_validation_images(polypgen_root))
    write_image(Path("image.jpg"), cv2.resize(first_image, SD_SIZE))
    for file_name, transform in {
        "sd.mp4": lambda image: cv2.resize(image, SD_SIZE),
        "hd.mp4": lambda image: compose_screen(image, first_image),
    }.items():
        images = islice(cycle(iter_validation_images(polypgen_root)), FRAME_COUNT)
        write_video(Path(file_name), map(transform, images))


def measure_commands(
    commands: dict[str, list[str]], input_file: str, repeat_count: int
) -> dict[str, ResourceUsage]:
    """Interleave ``commands``, and return the median time and the last peak memory of each."""
    measurements: dict[str, list[ResourceUsage]] = {name: [] for name in commands}
    for _ in range(1 + repeat_count):
        for name, command in commands.items():
            shutil.rmtree("out", ignore_errors=True)
            measurements[name].append(measure_command(*command, input_file))
    # The first run is a warm-up.
    return {
        name: ResourceUsage(
            seconds=statistics.median(usage.seconds for usage in usages[1:]),
            peak_megabytes=usages[-1].peak_megabytes,
        )
        for name, usages in measurements.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("polypgen_root", type=Path, help="the PolypGen directory")
    parser.add_argument("python", help="a Python executable with ultralytics and openvino")
    parser.add_argument("--model", default="polyp-realtime")
    parser.add_argument("--repeats", type=int, default=2)
    args = parser.parse_args()
    os.environ.update(YOLO_OFFLINE="true", OPENVINO_TELEMETRY_OPTOUT="1", NNCF_CI="1")
    polypgen_root = args.polypgen_root.absolute()
    predict_command = [*CLI_COMMAND, "predict", args.model, "--out", "out"]
    commands = {
        BASELINE_NAME: [args.python, "-c", YOLO_PREDICT_SCRIPT],
        "mmseg_polyp": predict_command,
    }
    if backend_supports_bfloat16("cpu", "openvino"):
        commands["mmseg_polyp, float32"] = [*predict_command, "--precision", "float32"]
    with tempfile.TemporaryDirectory() as directory, chdir(directory):
        write_input_files(polypgen_root)
        subprocess.run([args.python, "-c", YOLO_EXPORT_SCRIPT], check=True, capture_output=True)
        print(f"{describe_machine()}; median of {args.repeats} runs after one warm-up run")
        for label, input_file in INPUT_FILES.items():
            usages = measure_commands(commands, input_file, args.repeats)
            for name, (seconds, megabytes) in usages.items():
                speedup = usages[BASELINE_NAME].seconds / seconds
                row = f"{label:28}{name:22}{seconds:6.2f} s{speedup:5.1f}x{megabytes:6.0f} MB"
                print(row, flush=True)


if __name__ == "__main__":
    main()
