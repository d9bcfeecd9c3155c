"""Time the compare command on synthetic results with SUN-SEG's test sets and frame size."""

import argparse
import resource
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from benchmark_utils import CLI_COMMAND, describe_machine

from mmseg_polyp.datasets.synthetic.generation import generate_scene
from mmseg_polyp.evaluation import FrameResult, ResultsProvenance, SubsetResult
from mmseg_polyp.evaluation.functional import FrameMetrics, compute_frame_metrics
from mmseg_polyp.evaluation.protocols import aggregate_results
from mmseg_polyp.evaluation.results import RESULTS_FILE_NAME, write_results
from mmseg_polyp.fileio.images import write_image

FRAME_SIZE = (1158, 1008)
FPS = 30
# The clip count and the frame count of each subset.
SUBSETS = {
    "TestEasyDataset/Seen": (33, 4719),
    "TestEasyDataset/Unseen": (86, 12351),
    "TestHardDataset/Seen": (17, 3882),
    "TestHardDataset/Unseen": (37, 8640),
}
STEM_PREFIX = "case_M_20181001100941_0U62372100109341_1_005_001-1_a10_ayy_image"
OPTION_SETS = (
    [],
    ["--metrics", "mean_dice", "mean_iou", "s_measure", "mae", "--format", "latex"],
    ["--table", "attributes"],
    ["--figure", "figure.pdf", "--froc", "froc.pdf"],
)


def create_frame_metrics(directory: Path) -> list[FrameMetrics]:
    """Write the files that all frames share, and score several shifted predictions of them."""
    image, mask = generate_scene(np.random.default_rng(0), FRAME_SIZE)
    mask = (mask > 0).astype(np.uint8)
    write_image(directory / "image.jpg", image[..., ::-1].copy())
    write_image(directory / "mask.png", mask * 255)
    return [
        compute_frame_metrics(np.roll(mask, 4 * index, axis=1) * (255 - 2 * index), mask)
        for index in range(50)
    ]


def create_subset(
    name: str, directory: Path, frame_metrics: list[FrameMetrics], rng: np.random.Generator
) -> SubsetResult:
    clip_count, frame_count = SUBSETS[name]
    frames = []
    for clip_index, indices in enumerate(np.array_split(range(frame_count), clip_count)):
        for position, choice in enumerate(rng.integers(len(frame_metrics), size=len(indices))):
            frame = FrameResult(
                clip=f"case{clip_index}",
                stem=f"{STEM_PREFIX}{position:04}",
                values=dict(frame_metrics[choice].values),
                # The padding gives the paths the length of real ones.
                image_path=f"{directory}{'/.' * 50}/image.jpg",
                mask_path=f"{directory}{'/.' * 50}/mask.png",
                prediction_path=f"{directory}{'/.' * 50}/mask.png",
                references=[position // 20, position // 50],
                position=position,
                is_endpoint=position in (0, len(indices) - 1),
                patient=f"case{clip_index // 2}",
            )
            frames.append((frame, frame_metrics[choice].curves))
    return aggregate_results(frames, "sun-seg", "test", fps=FPS)


def write_runs(directory: Path, method_count: int, seed_count: int) -> list[str]:
    frame_metrics = create_frame_metrics(directory)
    rng = np.random.default_rng(0)
    run_names = []
    for method in (f"method{index}" for index in range(method_count)):
        for seed in range(seed_count):
            results = {name: create_subset(name, directory, frame_metrics, rng) for name in SUBSETS}
            provenance = ResultsProvenance(
                config_name=method, training_config_hash=method, seed=seed
            )
            run_names.append(f"{method}/seed{seed}")
            write_results(directory / run_names[-1] / RESULTS_FILE_NAME, results, provenance)
    return run_names


def get_child_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--methods", type=int, default=5)
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    print(f"{describe_machine()}, {args.methods} methods x {args.seeds} seeds x 29,592 frames")
    with tempfile.TemporaryDirectory() as directory:
        run_names = write_runs(Path(directory), args.methods, args.seeds)
        for options in OPTION_SETS:
            start_time, start_cpu_time = time.perf_counter(), get_child_cpu_seconds()
            command = [*CLI_COMMAND, "compare", *run_names, *options]
            subprocess.run(command, cwd=directory, check=True, capture_output=True)
            seconds = time.perf_counter() - start_time
            cpu_seconds = get_child_cpu_seconds() - start_cpu_time
            print(f"compare {' '.join(options)}: {seconds:.1f} s, {cpu_seconds:.1f} s of CPU time")


if __name__ == "__main__":
    main()
