"""Train and evaluate the ablation in configs/video/README.md. Rerun the script to resume it."""

import argparse
import subprocess
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
from benchmark_utils import CLI_COMMAND

from mmseg_polyp.apis import load_config, test_model
from mmseg_polyp.data_index.indexing import index_dataset
from mmseg_polyp.data_index.manifest import write_manifest
from mmseg_polyp.evaluation import SubsetResult, read_results
from mmseg_polyp.evaluation.functional.jackknife import estimate_score
from mmseg_polyp.evaluation.pooling import PooledResult
from mmseg_polyp.evaluation.results import RESULTS_FILE_NAME

PRETRAINING_CONFIG = "cma-stills_mobilenetv3-l_20e_many-hospitals-256"
PRETRAINING_EPOCHS = 20
VIDEO_CONFIG_TEMPLATE = "{}_mobilenetv3-l_4e_many-hospitals-256"
VIDEO_EPOCHS = 4
POSTPROCESSING_OPTIONS = {
    "plain": {},
    "tracks": {"model.test_cfg.tracks": dict(start=0.98, keep=0.9)},
}
BASELINE_VARIANT = "single frame"
# Maps each variant to the arm (the trained model) that it tests, and to its test-time options.
VARIANTS = {
    BASELINE_VARIANT: ("cma-single-frame", {}),
    "CMA, fixed references": ("cma", {"model.test_cfg.dmr": None}),
    "CMA with DMR": ("cma", {}),
    "CMA with DMR, temporal=False": ("cma", {"model.decode_head.temporal": False}),
    "with feedback": ("cma-feedback", {}),
    "with fine tokens": ("cma-fine-tokens", {}),
}
ARMS = list(dict.fromkeys(arm for arm, _ in VARIANTS.values()))
INITIAL_WEIGHTS_FILE_NAME = "start.pth"
TEST_MANIFEST_FILE_NAME = "videos.csv"

# (subset name, postprocessing name)
TableKey = tuple[str, str]


def run_cli(*args: object) -> None:
    subprocess.run([*CLI_COMMAND, *map(str, args)], check=True)


def train_if_unfinished(
    config_name: str, epoch_count: int, run_directory: Path, data_root: Path, cfg_options: list[str]
) -> None:
    if not (run_directory / f"epoch_{epoch_count}.pth").exists():
        path_options = ["--data-root", data_root, "--work-dir", run_directory]
        run_cli("train", config_name, *path_options, "--resume", "--cfg-options", *cfg_options)


def prepare_inputs(data_root: Path, work_dir: Path) -> None:
    """Create the initial weights and the test manifest that all variants share, if missing."""
    weights_path = work_dir / INITIAL_WEIGHTS_FILE_NAME
    if not weights_path.exists():
        run_directory = work_dir / "stills"
        train_if_unfinished(
            PRETRAINING_CONFIG, PRETRAINING_EPOCHS, run_directory, data_root, ["randomness.seed=0"]
        )
        run_cli("convert", run_directory, weights_path)
    manifest_path = work_dir / TEST_MANIFEST_FILE_NAME
    if not manifest_path.exists():
        held_out_frames = [
            replace(frame, split="test")
            for frame in index_dataset(data_root / "PolypGen").frames
            if frame.clip and frame.split != "train"
        ]
        write_manifest(manifest_path, held_out_frames)


def evaluate_variant(
    variant: str, seed: int, data_root: Path, work_dir: Path
) -> Iterator[tuple[TableKey, SubsetResult]]:
    """Train the arm of ``variant`` if necessary, and yield the result of each of its tests."""
    arm, variant_options = VARIANTS[variant]
    config_name = VIDEO_CONFIG_TEMPLATE.format(arm)
    run_directory = work_dir / f"{arm}-{seed}"
    training_options = [
        f"load_from={work_dir / INITIAL_WEIGHTS_FILE_NAME}",
        f"randomness.seed={seed}",
        # The tests below include the validation sequences, so validation is disabled.
        f"train_cfg.val_begin={VIDEO_EPOCHS + 1}",
    ]
    train_if_unfinished(config_name, VIDEO_EPOCHS, run_directory, data_root, training_options)
    for postprocessing, postprocessing_options in POSTPROCESSING_OPTIONS.items():
        test_directory = run_directory / f"{list(VARIANTS).index(variant)}-{postprocessing}"
        if not (test_directory / RESULTS_FILE_NAME).exists():
            cfg_options = dict(log_level="ERROR", work_dir=str(test_directory))
            cfg_options |= variant_options | postprocessing_options
            cfg = load_config(config_name, cfg_options, work_dir / TEST_MANIFEST_FILE_NAME)
            test_model(cfg, run_directory)
        for subset_name, result in read_results(test_directory).items():
            yield (subset_name, postprocessing), result


def print_table(results_by_variant: dict[str, list[SubsetResult]]) -> None:
    baseline_samples = PooledResult(results_by_variant[BASELINE_VARIANT]).compute_samples("dice")
    for variant, results in results_by_variant.items():
        pooled_result = PooledResult(results)
        samples = pooled_result.compute_samples("dice")
        patients = pooled_result.get_patient_indices("dice")
        difference, lower, upper, _ = estimate_score(samples, patients, baseline_samples)
        cells = [
            variant,
            f"{pooled_result.compute_score('dice'):.3f}",
            f"{pooled_result.compute_standard_deviation('dice'):.3f}",
            f"{difference:+.3f} ({lower:+.3f}, {upper:+.3f})",
        ]
        for metric in ("false_alarm_rate", "flicker"):
            cells.append(f"{np.mean([result.scores[metric] for result in results]):.3f}")
        print(f"| {' | '.join(cells)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_root", type=Path, help="a directory with polyp/ and PolypGen/")
    parser.add_argument("work_dir", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument(
        "--arms", nargs="+", choices=ARMS, default=ARMS, help="the baseline is always included"
    )
    args = parser.parse_args()
    prepare_inputs(args.data_root, args.work_dir)
    variants = [
        variant
        for variant, (arm, _) in VARIANTS.items()
        if variant == BASELINE_VARIANT or arm in args.arms
    ]
    tables: dict[TableKey, dict[str, list[SubsetResult]]] = {}
    for variant, seed in product(variants, args.seeds):
        for key, result in evaluate_variant(variant, seed, args.data_root, args.work_dir):
            tables.setdefault(key, {}).setdefault(variant, []).append(result)
    for (subset_name, postprocessing), results_by_variant in tables.items():
        columns = "dice, sd over seeds, paired difference, false alarms, flicker"
        print(f"\n{subset_name}, {postprocessing}: {columns}")
        print_table(results_by_variant)


if __name__ == "__main__":
    main()
