"""Export a model as one ONNX file whose metadata documents its inputs and outputs."""

import json
import os
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmseg_polyp.checkpoint.constants import METADATA_KEY
from mmseg_polyp.checkpoint.metadata import ModelMetadata
from mmseg_polyp.checkpoint.preprocessing import GeometricOperation, Preprocessor
from mmseg_polyp.datasets.synthetic.camera import simulate_clip
from mmseg_polyp.datasets.synthetic.generation import generate_scene
from mmseg_polyp.errors import PolypError
from mmseg_polyp.fileio.images import check_image_size
from mmseg_polyp.fileio.outputs import require_new_path, write_atomically
from mmseg_polyp.utils.resizing import convert_to_batch
from mmseg_polyp.utils.tensor_resizing import TENSOR_RESIZE_FACTORIES

from ..backends.openvino_backend import get_openvino_core
from ..inferencer import PolypInferencer
from ..network import Network
from .graph import INPUT_NAME, LOGITS_NAME
from .portability import replace_unportable_nodes
from .tracing import trace_module, trace_network

# Runtimes round a few resized pixels differently, which changes the output at contours.
PROBABILITY_TOLERANCE = 0.02
STATE_TOLERANCE = 0.02
# Rounding may change which reference DMR selects in a near tie, so some states may differ.
MIN_MATCHING_STATE_FRACTION = 0.7
VERIFICATION_FRAME_COUNT = 10
VERIFICATION_FRAME_SIZE = (501, 433)
RESIZE_INSTRUCTIONS = dict(
    SmoothResize="Resize to the input size with Pillow's bilinear filter.",
    QuickResize="Resize to the input size with an antialiasing filter, such as Pillow's bilinear.",
)

type GraphFunction = Callable[[list[np.ndarray]], Sequence[np.ndarray]]


class ExportResult(NamedTuple):
    """The properties of an exported file.

    Attributes:
        max_difference: The largest difference from ``predict``'s probabilities in verification.
        frame_size: The only (width, height) that the graph accepts, or None for any.
        has_tracks: Whether the model has a track rule, which the graph does not apply.
        has_stills: The same for a still rule.
        runtime_name: The runtime that verified the file.
    """

    max_difference: float
    frame_size: Sequence[int] | None
    has_tracks: bool
    has_stills: bool
    runtime_name: str


class EndToEndNetwork(nn.Module):
    """A network with its preprocessing and upsampling, for the default form of the export.

    Args:
        network: The network.
        geometry: The operations that map a frame to the network input.
    """

    def __init__(self, network: Network, geometry: Sequence[GeometricOperation]):
        super().__init__()
        self.network = network
        self.geometry = geometry

    def forward(self, frame: Tensor, state: Sequence[Tensor]) -> tuple[Tensor, ...]:
        """Map an (H, W, 3) RGB uint8 frame to (H, W) probabilities.

        The network input and the network's outputs follow, so that they have names in the graph.
        ``state`` is one argument, since the exporter cannot give dynamic shapes to ``*args``.
        """
        model_input = self._preprocess_frame(frame)
        logits, *other_outputs = self.network(model_input, *state)
        upsampled_logits = F.interpolate(
            logits, frame.shape[:2], mode="bilinear", align_corners=self.network.head.align_corners
        )
        return upsampled_logits[0, 0].sigmoid(), model_input, logits, *other_outputs

    def _preprocess_frame(self, frame: Tensor) -> Tensor:
        image = frame.permute(2, 0, 1).float()
        for operation in self.geometry:
            height, width = image.shape[1:]
            if operation.mode == "pad":
                padding = (0, operation.size[0] - width, 0, operation.size[1] - height)
                image = F.pad(image, padding, value=operation.pad_value)
            else:
                create_resize = TENSOR_RESIZE_FACTORIES[operation.mode]
                image = create_resize((width, height), operation.size, image.device)(image)
        return image[None]


def export_onnx(
    source: str | os.PathLike,
    output_path: Path,
    size: Sequence[int] | None = None,
    frame_size: Sequence[int] | None = None,
    bare: bool = False,
) -> ExportResult:
    """Export a model, and write the file only if its output matches torch's.

    The file is verified with ONNX Runtime if that is installed, and otherwise with OpenVINO.

    Args:
        source: The model, as :func:`get_model_path` resolves it.
        output_path: The ONNX file to write. It must not exist.
        size: The network's input (width, height), if not that of the model's pipeline.
        frame_size: The only frame (width, height) that the graph accepts. By default it accepts
            any if the pipeline resizes all frames alike, and otherwise that of the training data.
        bare: Leave both resizes to the caller, for a graph with fixed shapes and float inputs.

    Example:
        >>> export_onnx("polyp-realtime", Path("model.onnx"))
    """
    require_new_path(output_path)
    inferencer = PolypInferencer(
        source, size, backend="torch", device="cpu", view="full", tracks=False
    )
    network, preprocessor = inferencer.network, inferencer.preprocessor
    if _depends_on_frame_size(preprocessor, bare):
        frame_size = frame_size or network.metadata.provenance.frame_size
        if not frame_size:
            raise PolypError(
                "this model's input size depends on the frame: set the frame size (width, height)"
            )
    width, height = frame_size or VERIFICATION_FRAME_SIZE
    check_image_size(width, height, "the frame")
    frame = torch.zeros(height, width, 3, dtype=torch.uint8)
    model_input = preprocessor(frame.numpy())
    module: Network | EndToEndNetwork
    if bare:
        module = network
        frame_size = (model_input.shape[1], model_input.shape[0])
        model_proto = trace_network(network, frame_size)
    else:
        module = EndToEndNetwork(network, preprocessor.get_geometry((width, height)))
        model_proto = _trace_end_to_end(module, frame, model_input, dynamic=not frame_size)
    replace_unportable_nodes(model_proto.graph)
    metadata = network.metadata.replace_pipeline(preprocessor.pipeline)
    onnx.helper.set_model_props(model_proto, _build_model_properties(metadata, bare))
    content = model_proto.SerializeToString()
    runtime_name, run_graph = _load_graph(content)
    max_difference = _verify_export(module, run_graph, inferencer, (width, height))
    with write_atomically(output_path) as temporary_path:
        temporary_path.write_bytes(content)
    return ExportResult(
        max_difference,
        frame_size,
        has_tracks=bool(metadata.tracks),
        has_stills=bool(metadata.stills),
        runtime_name=runtime_name,
    )


def _depends_on_frame_size(preprocessor: Preprocessor, bare: bool) -> bool:
    """Return whether frames of different sizes need different graphs."""
    if not preprocessor.fixed_size:
        return True
    if bare:
        return False
    portrait_geometry = preprocessor.get_geometry((67, 131))
    return portrait_geometry != preprocessor.get_geometry(VERIFICATION_FRAME_SIZE)


def _trace_end_to_end(
    module: EndToEndNetwork, frame: Tensor, model_input: np.ndarray, dynamic: bool
) -> Any:
    state = module.network.create_initial_state(convert_to_batch(model_input))
    frame_axes = {0: torch.export.Dim.DYNAMIC, 1: torch.export.Dim.DYNAMIC}
    dynamic_shapes = (frame_axes, [None] * len(state)) if dynamic else None
    output_names = ["probability", INPUT_NAME, LOGITS_NAME]
    model_proto = trace_module(
        module, (frame, list(state)), state, "frame", output_names, dynamic_shapes
    )
    # The network input and the logits stay as named values, at which read_onnx_graph cuts.
    model_proto.graph.value_info.extend(model_proto.graph.output[1:3])
    del model_proto.graph.output[1:3]
    if dynamic:
        for value in (model_proto.graph.input[0], model_proto.graph.output[0]):
            height_axis, width_axis = value.type.tensor_type.shape.dim[:2]
            height_axis.dim_param, width_axis.dim_param = "height", "width"
    return model_proto


def _build_model_properties(metadata: ModelMetadata, bare: bool) -> dict[str, str]:
    """Return usage instructions for the file's recipient, and the metadata for ``predict``."""
    instructions = ["Crop a full screen to the endoscope's field of view."]
    if bare:
        input_description = "input: (1, 3, h, w) RGB float32 in 0..255. The graph normalizes it"
        output_description = "logits: (1, 1, h, w) of polyp"
        for transform in Preprocessor(metadata.pipeline).pipeline:
            default_instruction = f"Apply mmseg's {transform}."
            instructions.append(RESIZE_INSTRUCTIONS.get(transform["type"], default_instruction))
        instructions += [
            f"Upsample the logits bilinearly, with align_corners={metadata.align_corners}.",
            "Apply a sigmoid.",
        ]
    else:
        input_description = "frame: (H, W, 3) RGB uint8"
        output_description = "probability: (H, W) of polyp"
    instructions.append("The mask is the probabilities above the threshold.")
    if metadata.tracks:
        instructions.append("In a video, apply the track rule in tracks.")
    if metadata.stills:
        instructions.append("In a frame that is not tracked, apply the still rule in stills.")
    if metadata.is_stateful:
        state_description = (
            "Every other input is state: zeros at first, and then the last output next_<name>."
        )
    else:
        state_description = "There is none."
    return {
        "input": input_description,
        "output": output_description,
        "state": state_description,
        "left_to_the_caller": " ".join(instructions),
        "threshold": str(metadata.threshold),
        "tracks": json.dumps(metadata.tracks),
        "stills": json.dumps(metadata.stills),
        METADATA_KEY: metadata.to_json(),
    }


@torch.no_grad()
def _verify_export(
    module: Network | EndToEndNetwork,
    run_graph: GraphFunction,
    inferencer: PolypInferencer,
    frame_size: tuple[int, int],
) -> float:
    """Compare the graph with ``module`` on a synthetic clip, from torch's state at each frame.

    Returns:
        The largest difference between the graph's probabilities and ``inferencer``'s.
    """
    scene, mask = generate_scene(np.random.default_rng(0), frame_size)
    frame_indices = range(VERIFICATION_FRAME_COUNT)
    clip = simulate_clip(scene, mask, seed=0, frame_indices=frame_indices, artifact_prob=0.3)
    stream = inferencer.stream()
    module_differences, prediction_differences, matching_state_count = [], [], 0
    for bgr_image, _ in clip:
        image = bgr_image[..., ::-1].copy()
        model_input = convert_to_batch(inferencer.preprocessor(image))
        state = stream.state or inferencer.network.create_initial_state(model_input)
        prediction = stream(image)
        if isinstance(module, EndToEndNetwork):
            frame = torch.from_numpy(image)
            actual, *actual_state = _run_on_tensors(run_graph, (frame, *state))
            expected, _, _, *expected_state = module(frame, state)
            predicted = torch.from_numpy(prediction.probability)
        else:
            frame = model_input.float().contiguous()
            actual_logits, *actual_state = _run_on_tensors(run_graph, (frame, *state))
            expected_logits, *expected_state = module(frame, *state)
            actual, expected = actual_logits.sigmoid(), expected_logits.sigmoid()
            predicted = prediction.logits.sigmoid()
        module_differences.append((actual - expected).abs().max())
        prediction_differences.append((actual - predicted).abs().max())
        if _are_states_close(actual_state, expected_state):
            matching_state_count += 1
    max_difference = np.max(module_differences)
    # NaN fails this comparison.
    probabilities_match = max_difference <= PROBABILITY_TOLERANCE
    states_match = matching_state_count >= MIN_MATCHING_STATE_FRACTION * VERIFICATION_FRAME_COUNT
    if not (probabilities_match and states_match):
        raise PolypError(
            f"the export was not written: its probabilities differ from torch's by "
            f"{max_difference:.2g}, and {matching_state_count} of {VERIFICATION_FRAME_COUNT} "
            "states match"
        )
    return float(np.max(prediction_differences))


def _load_graph(content: bytes) -> tuple[str, GraphFunction]:
    """Return the name of a runtime, and a function that runs the serialized graph in it."""
    # ONNX Runtime is optional, and lags behind Python's releases.
    if not find_spec("onnxruntime"):
        core = get_openvino_core()
        options = {"INFERENCE_PRECISION_HINT": "f32"}
        try:
            compiled_model = core.compile_model(core.read_model(content), "CPU", options)
        except RuntimeError as error:
            raise PolypError(
                "the export was not written: OpenVINO cannot run it. To verify it with ONNX "
                "Runtime instead, install onnxruntime"
            ) from error
        return "OpenVINO", lambda inputs: compiled_model(inputs).to_tuple()

    import onnxruntime

    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    names = [value.name for value in session.get_inputs()]
    return "ONNX Runtime", lambda inputs: session.run(None, dict(zip(names, inputs, strict=True)))


def _run_on_tensors(run_graph: GraphFunction, inputs: Sequence[Tensor]) -> list[Tensor]:
    outputs = run_graph([tensor.contiguous().numpy() for tensor in inputs])
    return [torch.from_numpy(output) for output in outputs]


def _are_states_close(actual: Sequence[Tensor], expected: Sequence[Tensor]) -> bool:
    return all(
        torch.allclose(actual_tensor, expected_tensor, rtol=STATE_TOLERANCE, atol=STATE_TOLERANCE)
        for actual_tensor, expected_tensor in zip(actual, expected, strict=True)
    )
