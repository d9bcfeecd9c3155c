"""Measure the wall time and peak memory of each command, at two input sizes."""

import argparse
import subprocess
import sys
import tempfile
from contextlib import chdir
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from benchmark_utils import CLI_COMMAND, describe_machine, measure_command, write_video

from mmseg_polyp.fileio.images import write_image

FRAME_COUNTS = (200, 2000)
SETUP_SCRIPT = """
from pathlib import Path
import numpy
from mmseg_polyp.apis import load_config
from mmseg_polyp.checkpoint import ModelFile
from mmseg_polyp.inference.benchmark import generate_sample_frames
numpy.save("frames.npy", generate_sample_frames((320, 256)))
ModelFile.from_config(load_config("demo_cma")).save(Path("cma.pth"))
ModelFile.from_config(load_config("demo_pld")).save(Path("pld.pth"))
"""


def benchmark_command(label: str, arguments: str) -> None:
    """Run the CLI with the space-separated ``arguments``, and print its resource usage."""
    seconds, megabytes = measure_command(*CLI_COMMAND, *arguments.split())
    print(f"{label:42}{seconds:7.2f} s{megabytes:7.0f} MB", flush=True)


def benchmark_dataset_commands(frames: list[np.ndarray], count: int) -> None:
    """Benchmark the commands that scale with their input, on ``count`` images or video frames."""
    data_root = f"{count}/polyp/TrainDataset"
    commands = {
        "data generate": f"data generate {count} --images {count} --clips 0",
        "data check": f"data check {data_root}",
        "test --out": f"test demo_pld pld.pth --data-root {data_root} --out test{count}",
        "score": f"score test{count} {data_root}",
        "compare": f"compare test{count}",
        "predict": f"predict pld.pth {data_root} --out images{count} --backend torch",
    }
    for name, arguments in commands.items():
        benchmark_command(f"{name}, {count} images", arguments)
    write_video(Path(f"{count}.mp4"), islice(cycle(frames), count))
    benchmark_command(
        f"predict, a video of {count} frames",
        f"predict cma.pth {count}.mp4 --out video{count} --backend torch",
    )


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    print(describe_machine(), "(small demo networks, so that overhead dominates)")
    with tempfile.TemporaryDirectory() as directory, chdir(directory):
        benchmark_command("--help", "--help")
        benchmark_command("configs", "configs")
        subprocess.run([sys.executable, "-W", "ignore", "-c", SETUP_SCRIPT], check=True)
        frames = list(np.load("frames.npy"))
        write_image(Path("image.jpg"), frames[0])
        benchmark_command("predict, one image", "predict pld.pth image.jpg --out image")
        benchmark_command("convert", "convert cma.pth converted.pth")
        benchmark_command("export", "export cma.pth cma.onnx")
        benchmark_command("heatmaps", "heatmaps pld.pth image.jpg --out heatmaps.png")
        for frame_count in FRAME_COUNTS:
            benchmark_dataset_commands(frames, frame_count)


if __name__ == "__main__":
    main()
