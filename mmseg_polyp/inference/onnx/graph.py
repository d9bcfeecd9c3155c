"""Read an exported ONNX file. No torch."""

from pathlib import Path
from typing import Any, NamedTuple

from mmseg_polyp.checkpoint.constants import METADATA_KEY
from mmseg_polyp.checkpoint.metadata import ModelMetadata
from mmseg_polyp.errors import CheckpointError

INPUT_NAME = "input"
LOGITS_NAME = "logits"


class OnnxGraph(NamedTuple):
    """A network as a serialized ONNX model.

    Attributes:
        content: The graph. It maps a (1, 3, h, w) float RGB ``input`` in [0, 255] and a state to
            (1, 1, h, w) ``logits``, any reference indices, and the next state.
        metadata: The preprocessing and postprocessing that the graph does not contain.
    """

    content: bytes
    metadata: ModelMetadata


def is_onnx_path(path: Path) -> bool:
    """Return whether ``path`` has the suffix of an ONNX file."""
    return path.suffix.lower() == ".onnx"


def read_onnx_graph(path: Path) -> OnnxGraph:
    """Read a file of either export form, and remove any resizing around the network."""
    import onnx

    try:
        model = onnx.load_model_from_string(path.read_bytes())
        properties = {entry.key: entry.value for entry in model.metadata_props}
        if METADATA_KEY not in properties:
            raise ValueError("it has no model metadata. Create it with mmseg-polyp export")
        if _may_reference_external_data(model):
            raise ValueError("it could name other files to open")
        input_names = [INPUT_NAME, *(value.name for value in model.graph.input[1:])]
        output_names = [LOGITS_NAME, *(value.name for value in model.graph.output[1:])]
        network = onnx.utils.Extractor(model).extract_model(input_names, output_names)
        metadata = ModelMetadata.from_json(properties[METADATA_KEY])
        return OnnxGraph(network.SerializeToString(), metadata)
    except OSError:
        raise
    # The file is untrusted, and protobuf and onnx reject it with any exception type.
    except Exception as error:
        raise CheckpointError(f"cannot use {path} as a model: {error}") from error


def _may_reference_external_data(model: Any) -> bool:
    """Subgraphs and functions count as such, since their tensors are not inspected."""
    attributes = [attribute for node in model.graph.node for attribute in node.attribute]
    if model.functions or any(attribute.g.node for attribute in attributes):
        return True
    tensors = [*model.graph.initializer, *(attribute.t for attribute in attributes)]
    return any(tensor.external_data for tensor in tensors)
