"""The back ends that run a network, and their selection. Only ``TorchBackend`` imports torch."""

from typing import TYPE_CHECKING

from mmseg_polyp.utils.lazy_imports import create_lazy_getattr

if TYPE_CHECKING:
    from .base import Backend, BackendOutput, ModelInput, Runtime
    from .openvino_backend import PARALLEL_REQUEST_COUNT, OpenVINOBackend
    from .selection import (
        BACKENDS,
        OPENVINO_MIN_FRAME_COUNT,
        PRECISIONS,
        backend_supports_bfloat16,
        dedicate_process,
        select_runtime,
    )
    from .torch_backend import TorchBackend

__all__ = [
    "BACKENDS",
    "OPENVINO_MIN_FRAME_COUNT",
    "PARALLEL_REQUEST_COUNT",
    "PRECISIONS",
    "Backend",
    "BackendOutput",
    "ModelInput",
    "OpenVINOBackend",
    "Runtime",
    "TorchBackend",
    "backend_supports_bfloat16",
    "dedicate_process",
    "select_runtime",
]

__getattr__ = create_lazy_getattr(
    __name__,
    {
        "Backend": ".base",
        "BackendOutput": ".base",
        "ModelInput": ".base",
        "Runtime": ".base",
        "PARALLEL_REQUEST_COUNT": ".openvino_backend",
        "OpenVINOBackend": ".openvino_backend",
        "BACKENDS": ".selection",
        "OPENVINO_MIN_FRAME_COUNT": ".selection",
        "PRECISIONS": ".selection",
        "backend_supports_bfloat16": ".selection",
        "dedicate_process": ".selection",
        "select_runtime": ".selection",
        "TorchBackend": ".torch_backend",
    },
)
