"""Trace a :class:`Network` to an ONNX model."""

import inspect
import logging
import warnings
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

import torch
from onnxscript import optimizer
from torch import nn

from mmseg_polyp.errors import PolypError
from mmseg_polyp.streaming.state import State

from ..network import Network
from .graph import INPUT_NAME, LOGITS_NAME

# The first opset whose Resize has the antialias attribute, which position embeddings use.
OPSET_VERSION = 18
# In elements. The exporter's own limit is a few thousand.
MAX_FOLDED_CONSTANT_SIZE = 2**24
EXPORTER_LOGGERS = ("torch.onnx", "onnxscript", "onnx_ir")
# Layers call functions in these packages, which the classes of a network do not reveal.
TRACED_PACKAGES = ("mmseg_polyp.models", "mmseg_polyp.streaming")


def trace_network(network: Network, size: Sequence[int]) -> Any:
    """Return the ``ModelProto`` of an :class:`OnnxGraph`, for inputs of one (width, height)."""
    frame = torch.zeros(1, 3, size[1], size[0])
    state = network.create_initial_state(frame)
    return trace_module(network, (frame, *state), state, INPUT_NAME, [LOGITS_NAME])


@torch.no_grad()
def trace_module(
    module: nn.Module,
    args: tuple,
    state: State,
    input_name: str,
    output_names: Sequence[str],
    dynamic_shapes: tuple | None = None,
) -> Any:
    """Trace ``module(*args)``, and return the ``ModelProto``.

    Args:
        module: Returns the outputs in ``output_names``, any references, and the next state.
        args: An example frame, followed by the tensors of ``state``.
        state: The example state. Its field names, if it has any, name the other inputs.
        input_name: The name of the first input.
        output_names: The names of the leading outputs.
        dynamic_shapes: The axes of ``args`` whose size may vary, as ``torch.export`` takes them.
    """
    for logger_name in EXPORTER_LOGGERS:
        logging.getLogger(logger_name).setLevel(logging.ERROR)
    state_names = getattr(state, "_fields", [f"state_{index}" for index in range(len(state))])
    all_output_names = list(output_names)
    if len(module(*args)) > len(output_names) + len(state):
        all_output_names.append("references")
    all_output_names += [f"next_{name}" for name in state_names]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            program = torch.onnx.export(
                module.eval(),
                args,
                input_names=[input_name, *state_names],
                output_names=all_output_names,
                opset_version=OPSET_VERSION,
                dynamic_shapes=dynamic_shapes,
                dynamo=True,
                verbose=False,
            )
        except torch.onnx.OnnxExporterError as error:
            reason = str(error.__cause__ or error).splitlines()[0]
            raise PolypError(f"torch cannot export this model: {reason}") from error
    assert program
    # A transformer resizes its position embedding. Left in the graph, that costs OpenVINO seconds
    # at every start, and TensorRT cannot parse it.
    optimizer.fold_constants(
        program.model,
        input_size_limit=MAX_FOLDED_CONSTANT_SIZE,
        output_size_limit=MAX_FOLDED_CONSTANT_SIZE,
    )
    optimizer.remove_unused_nodes(program.model)
    # The exporter's stack traces would disclose local paths to every recipient of the file.
    for node in program.model.graph:
        node.metadata_props.clear()
    return program.model_proto


def list_source_files(network: Network) -> set[Path]:
    """Return the files whose code shapes the graph. Editing one invalidates the cached graph."""
    paths = {Path(__file__), Path(torch.version.__file__)}
    for package_name in TRACED_PACKAGES:
        package_directory = Path(inspect.getfile(import_module(package_name))).parent
        paths.update(package_directory.rglob("*.py"))
    classes = {cls for module in network.modules() for cls in type(module).__mro__}
    for cls in classes:
        # Built-in classes, and those defined in a notebook, have no source file.
        with suppress(TypeError, OSError):
            paths.add(Path(inspect.getfile(cls)))
    return {path for path in paths if path.is_file()}
