"""The only module that opens checkpoints. It executes none of their code."""

import os
import pickle
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from mmseg_polyp.errors import CheckpointError

from .constants import FORMAT_VERSION, METADATA_KEY
from .migrations import migrate_checkpoint
from .paths import get_model_path

# The globals that mmengine pickles into the logs of a checkpoint.
LOG_GLOBALS = (
    "mmengine.logging.history_buffer.HistoryBuffer",
    "builtins.getattr",
    "numpy.ndarray",
    "numpy.dtype",
    "numpy.core.multiarray._reconstruct",
    "numpy.core.multiarray.scalar",
    "numpy._core.multiarray._reconstruct",
    "numpy._core.multiarray.scalar",
)


def read_checkpoint(source: str | os.PathLike) -> dict:
    """Load a checkpoint with torch's weights-only loader, and migrate it to the current format.

    Args:
        source: Anything that :func:`get_model_path` resolves.

    Returns:
        A dict with at least ``meta`` and ``state_dict``. Its tensors are on the CPU.
    """
    path = get_model_path(source)
    if path.suffix.lower() == ".onnx":
        raise CheckpointError(f"{path} is an ONNX file: pass the checkpoint it was exported from")
    try:
        checkpoint = _load_safely(path)
    except pickle.UnpicklingError as error:
        raise CheckpointError(
            f"refusing {path}: it contains pickled objects, so loading it could execute code. "
            "If you trust it, load it in Python and save only its state_dict"
        ) from error
    # A damaged archive raises almost any exception type.
    except Exception as error:
        raise CheckpointError(f"{path} is damaged, or is not a checkpoint") from error
    if isinstance(checkpoint, dict) and "state_dict" not in checkpoint:
        checkpoint = dict(state_dict=checkpoint)
    if not _has_checkpoint_structure(checkpoint):
        raise CheckpointError(f"{path} contains no model weights")
    _check_format_version(checkpoint.setdefault("meta", {}), path)
    checkpoint["state_dict"] = {
        key.removeprefix("module."): tensor for key, tensor in checkpoint["state_dict"].items()
    }
    try:
        migrate_checkpoint(checkpoint)
    except (KeyError, TypeError, AttributeError, IndexError, ValueError, RuntimeError) as error:
        raise CheckpointError(f"refusing {path}: its model metadata is damaged") from error
    return checkpoint


def load_weights(
    model: nn.Module, weights: Mapping[str, Tensor], source: str | os.PathLike
) -> None:
    """Load ``weights`` from the file ``source`` strictly, where mmengine would only warn."""
    mismatch = find_state_dict_mismatch(model.state_dict(), weights)
    if mismatch:
        raise CheckpointError(
            f"{source} does not fit this model: {mismatch}. "
            "Check the config; the authors' checkpoints need mmseg-polyp convert first"
        )
    model.load_state_dict(weights)


def find_state_dict_mismatch(
    expected: Mapping[str, Tensor], actual: Mapping[str, Tensor]
) -> str | None:
    """Describe the first key of ``actual`` that is unknown, missing or of the wrong shape."""
    for key, tensor in actual.items():
        if key not in expected:
            return f"the key {key} is unknown"
        if tensor.shape != expected[key].shape:
            return f"{key} has the shape {list(tensor.shape)}, not {list(expected[key].shape)}"
    for key in expected:
        if key not in actual:
            return f"the key {key} is missing"
    return None


def _has_checkpoint_structure(checkpoint: Any) -> bool:
    if not isinstance(checkpoint, dict) or not isinstance(checkpoint.get("meta", {}), dict):
        return False
    weights = checkpoint["state_dict"]
    return isinstance(weights, dict) and all(
        isinstance(key, str) and isinstance(value, Tensor) for key, value in weights.items()
    )


def _check_format_version(meta: dict, path: Path) -> None:
    if METADATA_KEY not in meta:
        return
    record = meta[METADATA_KEY]
    version = record.get("format_version") if isinstance(record, dict) else None
    if version not in range(1, FORMAT_VERSION + 1):
        raise CheckpointError(
            f"{path} has format version {version}: upgrade mmseg_polyp to read it"
        )


def _load_safely(path: Path) -> Any:
    """Load the file, with a placeholder for each object in mmengine's pickled logs."""
    with suppress(pickle.UnpicklingError):
        return torch.load(path, map_location="cpu", weights_only=True)
    # torch keys its allowlist by class, so each name needs a class of its own.
    safe_globals: list = [(type("Placeholder", (_Placeholder,), {}), name) for name in LOG_GLOBALS]
    safe_globals.append((dict, "mmengine.config.config.ConfigDict"))
    with torch.serialization.safe_globals(safe_globals):
        checkpoint = torch.load(path, map_location="cpu", weights_only=True)
    # The training state is dropped: to resume, mmengine would unpickle the file unsafely.
    meta = checkpoint.get("meta", {})
    return dict(
        state_dict=checkpoint["state_dict"],
        meta={key: value for key, value in meta.items() if key in (METADATA_KEY, "iter")},
    )


class _Placeholder:
    """Accepts any constructor arguments and any pickled state, and discards them."""

    def __init__(self, *args: Any):
        pass

    def __setstate__(self, state: Any) -> None:
        pass
