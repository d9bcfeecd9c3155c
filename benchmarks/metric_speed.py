"""Time all metrics of one frame on one core against PySODMetrics, which must be installed."""

import cv2
import numpy as np
import py_sod_metrics as sod
from benchmark_utils import describe_machine, measure_median_ms

from mmseg_polyp.evaluation.functional import compute_frame_metrics

# (width, height, fraction of the frame that the polyp covers)
CASES = ((1158, 1008, 0.04), (1158, 1008, 0.17), (384, 288, 0.09), (3840, 2160, 0.04))


def generate_sample(width: int, height: int, area_ratio: float) -> tuple[np.ndarray, np.ndarray]:
    """Generate a shifted, noisy probability map of a circular polyp, and the polyp's mask."""
    y, x = np.mgrid[:height, :width]
    radius = np.sqrt(area_ratio * width * height / np.pi)
    mask = np.hypot(x - 0.45 * width, y - 0.5 * height) < radius
    noise = cv2.resize(np.random.default_rng(0).normal(size=(44, 44)), (width, height))
    logits = (radius - np.hypot(x - 0.46 * width, y - 0.51 * height)) / (0.005 * width)
    probability = 1 / (1 + np.exp(-logits.clip(-8, 8) - noise))
    return np.rint(255 * probability).astype(np.uint8), mask.view(np.uint8)


def build_baseline_metrics() -> list:
    handler_classes = dict(
        dice=sod.DICEHandler, iou=sod.IOUHandler, sensitivity=sod.SensitivityHandler
    )
    curve_metrics = sod.FmeasureV2(
        {name: cls(with_dynamic=True, with_adaptive=False) for name, cls in handler_classes.items()}
    )
    return [curve_metrics, sod.Smeasure(), sod.Emeasure(), sod.WeightedFmeasure(), sod.MAE()]


def benchmark_case(width: int, height: int, area_ratio: float) -> None:
    prediction, mask = generate_sample(width, height, area_ratio)
    baseline_metrics = build_baseline_metrics()
    baseline_mask = mask * np.uint8(255)
    baseline_ms = measure_median_ms(
        lambda _: [metric.step(prediction, baseline_mask) for metric in baseline_metrics],
        min_seconds=1,
    )
    duration_ms = measure_median_ms(
        lambda _: compute_frame_metrics(prediction, mask), min_seconds=1
    )
    print(
        f"{width} x {height}, {area_ratio:.0%} polyp: PySODMetrics {baseline_ms:.1f} ms, "
        f"mmseg_polyp {duration_ms:.2f} ms, {baseline_ms / duration_ms:.1f}x",
        flush=True,
    )


def main() -> None:
    cv2.setNumThreads(1)
    print(describe_machine())
    for width, height, area_ratio in CASES:
        benchmark_case(width, height, area_ratio)


if __name__ == "__main__":
    main()
