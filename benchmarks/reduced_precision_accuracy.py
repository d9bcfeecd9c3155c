"""Measure the change in a trained model's Dice from float32 to each reduced-precision setting."""

import argparse
from pathlib import Path

import numpy as np
import torch

from mmseg_polyp import PolypInferencer
from mmseg_polyp.data_index.indexing import index_dataset
from mmseg_polyp.data_index.records import FrameRecord, group_by_clip, group_by_subset
from mmseg_polyp.evaluation.functional import compute_frame_metrics
from mmseg_polyp.fileio.masks import read_mask
from mmseg_polyp.inference.backends import dedicate_process

BASELINE_SETTING = "float32:torch"
CPU_SETTINGS = ("bf16:torch", "bf16:openvino")
GPU_SETTINGS = ("bf16:torch", "fp16:torch")
METRICS = ("mean_dice", "dice")


def compute_mean_scores(inferencer: PolypInferencer, frames: list[FrameRecord]) -> np.ndarray:
    """Compute the unweighted mean of each of ``METRICS`` over the ``frames`` with a mask file."""
    frame_scores = []
    for clip in group_by_clip(frames):
        stream = inferencer.stream()
        for frame in clip:
            prediction = stream(frame.image_path)
            if frame.mask_path:
                values, _ = compute_frame_metrics(
                    prediction.probability_map, read_mask(frame.mask_path), prediction.mask
                )
                frame_scores.append([values[metric] for metric in METRICS])
    return np.nanmean(frame_scores, axis=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("data_root", type=Path, help="a dataset with one or more subsets")
    parser.add_argument(
        "--settings",
        nargs="+",
        default=GPU_SETTINGS if torch.cuda.is_available() else CPU_SETTINGS,
        metavar="PRECISION:BACKEND",
    )
    args = parser.parse_args()
    subsets = group_by_subset(index_dataset(args.data_root).frames)
    baseline_scores: dict[tuple[str, str], np.ndarray] = {}
    for setting in (BASELINE_SETTING, *args.settings):
        precision, backend = setting.split(":")
        inferencer = PolypInferencer(args.model, precision=precision, backend=backend)
        dedicate_process(inferencer.runtime)
        for (split, subset_name), frames in subsets.items():
            scores = compute_mean_scores(inferencer, frames)
            differences = scores - baseline_scores.setdefault((split, subset_name), scores)
            cells = [
                f"{metric} {score:.4f} ({difference:+.4f})"
                for metric, score, difference in zip(METRICS, scores, differences, strict=True)
            ]
            print(f"{setting:15}{subset_name:14}{', '.join(cells)}", flush=True)


if __name__ == "__main__":
    main()
