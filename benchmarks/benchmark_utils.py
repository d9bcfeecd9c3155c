"""Timing and video utilities shared by the benchmark scripts."""

import platform
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np

from mmseg_polyp.fileio.video_writer import BT601
from mmseg_polyp.utils.concurrency import get_cpu_count

CLI_COMMAND = (sys.executable, "-m", "mmseg_polyp")
FRAME_RATE = 25
MIN_TIMED_CALLS = 5
MEASUREMENT_SCRIPT = """
import resource, subprocess, sys, time
start_time = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
print(time.perf_counter() - start_time, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


class ResourceUsage(NamedTuple):
    seconds: float
    peak_megabytes: float


def measure_median_ms(
    function: Callable[[int], object], min_seconds: float = 3, warmup_count: int = 2
) -> float:
    """Measure the median duration of ``function(call_index)`` in milliseconds.

    After ``warmup_count`` calls, at least ``MIN_TIMED_CALLS`` and ``min_seconds`` are timed.
    """
    for call_index in range(warmup_count):
        function(call_index)
    durations: list[float] = []
    while len(durations) < MIN_TIMED_CALLS or sum(durations) < min_seconds:
        start_time = time.perf_counter()
        function(warmup_count + len(durations))
        durations.append(time.perf_counter() - start_time)
    return 1000 * statistics.median(durations)


def describe_machine() -> str:
    return f"{platform.machine()}, {get_cpu_count()} cores, Python {platform.python_version()}"


def measure_command(*command: object) -> ResourceUsage:
    """Run ``command``, and return its wall time and peak resident memory."""
    # A child process inherits its parent's peak memory, so a minimal process launches it.
    launcher_command = [sys.executable, "-S", "-c", MEASUREMENT_SCRIPT, *map(str, command)]
    process = subprocess.run(launcher_command, capture_output=True, text=True)
    if process.returncode:
        raise SystemExit(process.stderr[-2000:])
    seconds, kilobytes = map(float, process.stdout.split()[-2:])
    return ResourceUsage(seconds, kilobytes / 1024)


def write_video(path: Path, frames: Iterable[np.ndarray]) -> None:
    """Write (H, W, 3) RGB ``frames`` as H.264 with B-frames, like a video recorder."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", FRAME_RATE, dict(preset="veryfast"))
        encoder = stream.codec_context
        for image in frames:
            if not encoder.is_open:
                encoder.height, encoder.width = image.shape[:2]
                encoder.colorspace = BT601
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, "rgb24")))
        container.mux(stream.encode())
