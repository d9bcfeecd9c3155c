"""Select the device, back end and precision. For OpenVINO on a CPU, this imports no torch.

The result depends only on the arguments and the hardware, never on imports or on a cache.
"""

import os
from pathlib import Path
from typing import Any

from mmseg_polyp.errors import PolypError
from mmseg_polyp.utils.allocator import disable_malloc_trimming, use_single_malloc_arena

from .base import Runtime
from .openvino_backend import get_openvino_core

PRECISIONS = ("float32", "bf16", "fp16")
BACKENDS = ("torch", "openvino", "compile", "cuda-graph")
# Fewer frames do not amortize tracing and compiling the graph of a model in memory.
OPENVINO_MIN_FRAME_COUNT = 500
GPU_DRIVER_PATHS = (
    Path("/dev/nvidiactl"),
    Path("/dev/nvhost-ctrl-gpu"),  # Jetson
    Path("/dev/nvgpu"),  # Jetson
    Path("/dev/dxg"),  # WSL
    Path("/dev/kfd"),  # ROCm
    Path(os.environ.get("SYSTEMROOT", "C:/Windows"), "System32", "nvcuda.dll"),
)


def select_runtime(
    device: Any,
    precision: str,
    backend: str,
    prefer_openvino: bool = False,
    prefer_cuda_graph: bool = False,
) -> Runtime:
    """Resolve every ``"auto"``, and reject combinations that the hardware cannot run.

    Args:
        device: A torch device or its name. None selects a supported GPU, if there is one.
        precision: One of ``PRECISIONS``, or ``"auto"`` for the fastest.
        backend: One of ``BACKENDS``, or ``"auto"``.
        prefer_openvino: Whether ``"auto"`` means OpenVINO on a CPU.
        prefer_cuda_graph: Whether ``"auto"`` means a CUDA graph on a GPU. Set it only for a
            network that is known to be capturable: reading a tensor's value prevents capture.
    """
    if precision not in (*PRECISIONS, "auto"):
        raise PolypError(f"precision must be auto, {', '.join(PRECISIONS)}; got {precision!r}")
    if backend not in (*BACKENDS, "auto"):
        raise PolypError(f"backend must be auto, {', '.join(BACKENDS)}; got {backend!r}")
    device = _select_device(device, backend)
    is_cuda = device.startswith("cuda")
    if backend == "auto":
        if is_cuda and prefer_cuda_graph:
            backend = "cuda-graph"
        elif device == "cpu" and prefer_openvino:
            backend = "openvino"
        else:
            backend = "torch"
    if backend == "openvino" and device != "cpu":
        raise PolypError(f"the openvino back end runs on the CPU, got device {device}")
    if backend == "cuda-graph" and not is_cuda:
        raise PolypError(f"the cuda-graph back end needs a GPU, got device {device}")
    if precision == "fp16" and not is_cuda:
        raise PolypError("fp16 needs a GPU; on a CPU use bf16 or float32")
    if precision not in ("auto", "bf16"):
        return Runtime(device, precision, backend)
    if backend_supports_bfloat16(device, backend):
        return Runtime(device, "bf16", backend)
    fallback_precision = "fp16" if is_cuda else "float32"
    note = " (this processor has no bf16 instructions)"
    return Runtime(device, fallback_precision, backend, note)


def should_prefer_openvino(is_file: bool, frame_count: float) -> bool:
    """Return whether ``backend="auto"`` means OpenVINO on a CPU.

    A model file is traced once, and every later job on it starts without torch, which saves more
    than a short job takes. A model in memory has already imported torch.
    """
    return is_file or frame_count >= OPENVINO_MIN_FRAME_COUNT


def backend_supports_bfloat16(device: str, backend: str) -> bool:
    """Return whether ``backend`` can use native bfloat16 instructions on ``device``."""
    if backend == "openvino":
        return "BF16" in get_openvino_core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")
    from mmseg_polyp.utils import devices

    return devices.supports_bfloat16(devices.resolve_device(device))


def dedicate_process(runtime: Runtime) -> None:
    """Tune the process's memory allocator for ``runtime``.

    The commands call this. The library does not, since it affects all code in the process.
    """
    if runtime.backend == "openvino":
        use_single_malloc_arena()
    else:
        disable_malloc_trimming()


def _select_device(device: Any, backend: str) -> str:
    if str(device) == "cpu":
        return "cpu"
    if not device and (backend == "openvino" or not _has_gpu_driver()):
        return "cpu"
    from mmseg_polyp.utils.devices import resolve_device

    return str(resolve_device(device))


def _has_gpu_driver() -> bool:
    """Look for NVIDIA's or AMD's driver, since importing torch to query it takes seconds."""
    return any(path.exists() for path in GPU_DRIVER_PATHS)
