"""Time the test command end to end, on synthetic frames with SUN-SEG's size and count."""

import argparse
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from benchmark_utils import CLI_COMMAND, describe_machine

from mmseg_polyp.apis import load_config
from mmseg_polyp.checkpoint import ModelFile
from mmseg_polyp.datasets.synthetic import generate_clips
from mmseg_polyp.evaluation.results import read_results_provenance
from mmseg_polyp.utils.concurrency import get_cpu_count

CONFIG_NAME = "cmsa-net_pvtv2-b2_30e_sun-seg-352"
FRAME_SIZE = (1158, 1008)
TEMPLATE_LENGTH = 12


def create_test_dataset(data_root: Path, clip_count: int, mean_length: int) -> None:
    """Fill ``data_root/TestDataset`` with hard links to the frames of one short generated clip.

    As in SUN-SEG, the clips have from 0.35 to 1.65 times ``mean_length`` frames.
    """
    generate_clips(data_root / "template", 1, TEMPLATE_LENGTH, FRAME_SIZE)
    lengths = mean_length + np.rint(np.linspace(-0.65, 0.65, clip_count) * mean_length).astype(int)
    for directory_name in ("Frame", "GT"):
        sources = sorted((data_root / "template/TrainDataset" / directory_name).glob("case1_1/*"))
        for clip_index, length in enumerate(lengths):
            clip_directory = data_root / "TestDataset" / directory_name / f"case{clip_index}"
            clip_directory.mkdir(parents=True)
            for frame_index in range(length):
                source = sources[frame_index % len(sources)]
                (clip_directory / f"{frame_index}{source.suffix}").hardlink_to(source)
    shutil.rmtree(data_root / "template")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, epilog="Other arguments, such as --amp, go to the test command."
    )
    parser.add_argument("--clips", type=int, default=137, help="the number of clips")
    parser.add_argument(
        "--length", type=int, default=216, help="mean frames per clip; 137 x 216 is 29,592 frames"
    )
    args, options = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as directory:
        data_root = Path(directory)
        create_test_dataset(data_root, args.clips, args.length)
        ModelFile.from_config(load_config(CONFIG_NAME)).save(data_root / "model.pth")
        command = [*CLI_COMMAND, "test", CONFIG_NAME, str(data_root / "model.pth")]
        command += ["--data-root", directory, "--work-dir", str(data_root / "run"), *options]
        command += ["--cfg-options", f"test_evaluator.num_workers={get_cpu_count() * 3 // 4}"]
        start_time = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            # The progress lines show the time of a batch, also if a timeout ends the run.
            for line in process.stdout or ():
                if "eta:" in line:
                    print(f"{time.perf_counter() - start_time:.1f} s: {line}", end="", flush=True)
        seconds = time.perf_counter() - start_time
        if process.returncode:
            raise SystemExit(process.returncode)
        cost = read_results_provenance(data_root / "run").cost
        print(
            f"{describe_machine()}, {cost.device}, {args.clips * args.length} frames {options}: "
            f"{seconds:.1f} s in all, {cost.frames_per_second:.0f} frames/s in the test loop",
            flush=True,
        )


if __name__ == "__main__":
    main()
