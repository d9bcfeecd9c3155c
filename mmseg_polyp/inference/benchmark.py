"""Benchmark a model end to end, from an RGB array to a mask of the same size."""

import os
import sys
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from mmseg_polyp.checkpoint.model_file import ModelFile
from mmseg_polyp.config.loading import load_config
from mmseg_polyp.datasets.synthetic.camera import simulate_clip
from mmseg_polyp.datasets.synthetic.generation import generate_scene
from mmseg_polyp.utils.resizing import convert_to_batch

from .inferencer import PolypInferencer
from .network import Network

WARMUP_FRAME_COUNT = 5


def resolve_benchmark_model(config_or_model: str | os.PathLike) -> Path | ModelFile:
    """Return the path of a trained model, or build a config's model with random weights.

    Args:
        config_or_model: The name or path of a config or of a model.
    """
    path = Path(config_or_model)
    is_bundled_name = os.fspath(config_or_model).startswith("polyp-")
    if path.suffix != ".py" and (path.exists() or path.suffix == ".pth" or is_bundled_name):
        return path
    return ModelFile.from_config(load_config(path))


def generate_sample_frames(size: Sequence[int], count: int = 8) -> list[np.ndarray]:
    """Generate a synthetic clip of ``count`` (H, W, 3) RGB frames of ``size`` (width, height)."""
    image, mask = generate_scene(np.random.default_rng(0), (size[0], size[1]))
    clip = simulate_clip(image, mask, seed=0, frame_indices=range(count), artifact_prob=0)
    return [bgr_image[..., ::-1].copy() for bgr_image, _ in clip]


def measure_input_size(inferencer: PolypInferencer, frame_size: Sequence[int]) -> tuple[int, int]:
    """Return the network's input size for frames of ``frame_size``. Both are (width, height)."""
    height, width = _generate_model_input(inferencer, frame_size).shape[:2]
    return width, height


def measure_complexity(inferencer: PolypInferencer, frame_size: Sequence[int]) -> dict[str, int]:
    """Count the parameters, and the multiply-adds for a frame of ``frame_size`` (width, height)."""
    network = inferencer.network
    model_input = _generate_model_input(inferencer, frame_size)
    frame = convert_to_batch(model_input).to(inferencer.runtime.device)
    return {
        "parameters": sum(parameter.numel() for parameter in network.parameters()),
        "multiply_adds": count_multiply_adds(network, frame),
    }


def count_multiply_adds(network: Network, frame: Tensor) -> int:
    """Count those of convolutions, linear layers and attention for a (1, 3, h, w) ``frame``."""
    state = network.create_initial_state(frame)
    # FlopCounterMode does not count the CPU's fused attention kernel.
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as flop_counter:
        network(frame, *state)
    return flop_counter.get_total_flops() // 2


def measure_speed(
    inferencer: PolypInferencer, frame_size: Sequence[int], frame_count: int
) -> dict[str, float]:
    """Measure the latency, throughput and peak memory of one stream.

    Args:
        inferencer: The model to run.
        frame_size: The (width, height) of frames and masks.
        frame_count: The number of timed frames, after ``WARMUP_FRAME_COUNT`` untimed ones.
    """
    frames = generate_sample_frames(frame_size)
    stream = inferencer.stream()
    durations = []
    for index in range(WARMUP_FRAME_COUNT + frame_count):
        start_time = time.perf_counter()
        _ = stream(frames[index % len(frames)]).mask  # The mask is computed on access.
        durations.append(time.perf_counter() - start_time)
    durations = durations[WARMUP_FRAME_COUNT:]
    median_ms, p99_ms = 1000 * np.percentile(durations, [50, 99])
    return {
        "median_ms": median_ms,
        "p99_ms": p99_ms,
        "frames_per_second": frame_count / sum(durations),
        "peak_memory_mb": _get_peak_memory_bytes(inferencer.runtime.device) / 2**20,
    }


def _generate_model_input(inferencer: PolypInferencer, frame_size: Sequence[int]) -> np.ndarray:
    [frame] = generate_sample_frames(frame_size, count=1)
    return inferencer.preprocessor(frame)


def _get_peak_memory_bytes(device: str) -> float:
    """Return the peak tensor memory on a GPU, or else the peak resident size of the process."""
    if device.startswith("cuda"):
        return torch.cuda.max_memory_allocated(device)
    if sys.platform == "win32":
        return np.nan
    import resource

    max_rss = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    # macOS reports bytes, and Linux kibibytes.
    return max_rss if sys.platform == "darwin" else max_rss * 1024
