"""Device selection, device capabilities and float32 precision."""

import logging
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from typing import Any

import torch

from mmseg_polyp.errors import PolypError


def supports_bfloat16(device: torch.device) -> bool:
    """Return whether ``device`` has bfloat16 instructions. Emulation is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    return device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16", False)


def is_gpu_supported(device: torch.device) -> bool:
    """Return False if the CUDA ``device`` is older than every architecture in the torch build."""
    # Entries such as sm_75 and compute_120. ROCm's entries (gfx90a) have no order.
    versions = re.findall(r"(?:sm|compute)_(\d+)", " ".join(torch.cuda.get_arch_list()))
    if not versions:
        return True
    major, minor = torch.cuda.get_device_capability(device)
    return 10 * major + minor >= min(map(int, versions))


def resolve_device(name: str | torch.device | None) -> torch.device:
    """Return the device ``name`` or, by default, the GPU if torch supports it and else the CPU.

    Raises:
        PolypError: If ``name`` is invalid, unavailable, or a GPU that torch does not support.
    """
    try:
        device = torch.device(name or ("cuda" if torch.cuda.is_available() else "cpu"))
        if device.type == "cuda" and torch.cuda.is_available() and not is_gpu_supported(device):
            reason = _describe_unsupported_gpu(device)
            if name:
                raise PolypError(f"cannot use the device {name}: {reason}")
            _warn_once(f"using the CPU, because {reason}")
            return torch.device("cpu")
        torch.empty(0, device=device)
    except (RuntimeError, AssertionError) as error:
        raise PolypError(f"cannot use the device {name}: {error}") from error
    return device


@contextmanager
def disable_tf32() -> Iterator[None]:
    """Compute float32 operations in full precision, and restore the caller's settings on exit.

    By default, GPUs round the inputs of convolutions to the 10-bit mantissa of TF32.
    """
    backends: Any = torch.backends
    operations = (
        backends.cuda.matmul,
        backends.cudnn.conv,
        backends.cudnn.rnn,
        backends.mkldnn.matmul,
        backends.mkldnn.conv,
    )
    with ExitStack() as stack:
        stack.enter_context(_preserve_fp32_precision(operations))
        # Parts of torch still read the legacy flags, whose getters raise if they disagree with
        # `fp32_precision`. Keep them consistent, unless the caller has already made them disagree.
        with suppress(RuntimeError):
            stack.callback(setattr, backends.cudnn, "allow_tf32", backends.cudnn.allow_tf32)
            backends.cudnn.allow_tf32 = False
        with suppress(RuntimeError):
            stack.callback(torch.set_float32_matmul_precision, torch.get_float32_matmul_precision())
            torch.set_float32_matmul_precision("highest")
        for operation in operations:
            operation.fp32_precision = "ieee"
        yield


@contextmanager
def _preserve_fp32_precision(operations: tuple[Any, ...]) -> Iterator[None]:
    """Restore the ``fp32_precision`` of ``operations`` on exit, including its inheritance.

    The public getters resolve inherited values. Writing those back would stop an operation from
    following later changes to ``torch.backends.fp32_precision``.
    """
    backends: Any = torch.backends
    with ExitStack() as stack:
        if hasattr(backends, "_get_fp32_precision_state"):
            # In torch 2.16, the public setters cannot restore cuDNN's initial state.
            stack.callback(backends._set_fp32_precision_state, backends._get_fp32_precision_state())
        else:
            # Clear the parent scopes temporarily, to read the value that each operation stores.
            with ExitStack() as parent_stack:
                for parent in (backends, backends.cudnn):
                    parent_stack.callback(setattr, parent, "fp32_precision", parent.fp32_precision)
                    parent.fp32_precision = "none"
                for operation in operations:
                    stack.callback(setattr, operation, "fp32_precision", operation.fp32_precision)
        yield


def _describe_unsupported_gpu(device: torch.device) -> str:
    major, minor = torch.cuda.get_device_capability(device)
    return (
        f"{torch.cuda.get_device_name(device)} has compute capability {major}.{minor}, and torch "
        f"{torch.__version__} requires one of {', '.join(torch.cuda.get_arch_list())}. "
        "To use this GPU, install a torch build that supports it"
    )


@cache
def _warn_once(message: str) -> None:
    logging.getLogger("mmseg_polyp").warning(message)
