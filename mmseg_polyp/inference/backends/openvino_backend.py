"""Run an ONNX graph on the CPU with OpenVINO. No torch."""

import threading
from collections import defaultdict
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from functools import cache
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mmseg_polyp.errors import PolypError
from mmseg_polyp.utils.concurrency import get_cpu_count
from mmseg_polyp.utils.hashing import hash_bytes, hash_file

from .base import BackendOutput, ModelInput
from .graph_cache import CacheFile

# The number of frames of one video that run concurrently.
PARALLEL_REQUEST_COUNT = min(2, get_cpu_count())
PROCESSOR_PROPERTIES = ("FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES")
# OpenVINO's binding initializes itself on first use, and deadlocks if two threads trigger that.
_INITIALIZATION_LOCK = threading.Lock()


@cache
def get_openvino_core() -> Any:
    """Return the process's ``openvino.Core``."""
    import openvino

    return openvino.Core()


class _Variant(NamedTuple):
    """The properties of a call that need a compiled model of their own."""

    concurrent: bool
    is_uint8: bool


class OpenVINOBackend:
    """A :class:`Backend` that runs an ONNX graph. It is compiled on first use.

    Args:
        content: The serialized graph, as in :class:`OnnxGraph`.
        precision: ``"bf16"`` or ``"float32"``.
        use_cache: Whether to keep the compiled models in the disk cache.
    """

    def __init__(self, content: bytes, precision: str, use_cache: bool = True):
        self._content = content
        self._precision_hint = "bf16" if precision == "bf16" else "f32"
        self._use_cache = use_cache
        self._lock = threading.Lock()
        self._has_run = False
        self._initial_state: list[np.ndarray] = []
        self._compiled_models: dict[_Variant, Any] = {}
        self._idle_requests: dict[_Variant, list] = defaultdict(list)

    def __call__(
        self, frame: ModelInput, state: Sequence[np.ndarray] = (), concurrent: bool = False
    ) -> BackendOutput:
        variant = _Variant(concurrent, is_uint8=frame.dtype == np.uint8)
        batch = np.require(frame, np.uint8 if variant.is_uint8 else np.float32, ["C", "W"])[None]
        request = self._acquire_request(variant)
        try:
            with nullcontext() if self._has_run else _INITIALIZATION_LOCK:
                outputs = request.infer([batch, *(state or self._initial_state)], share_inputs=True)
        except RuntimeError as error:
            raise PolypError(f"the graph cannot run on an input of shape {frame.shape}") from error
        logits, *next_state = outputs.to_tuple()
        self._has_run = True
        self._idle_requests[variant].append(request)
        references = ()
        if len(next_state) > len(self._initial_state):
            references = tuple(next_state.pop(0)[0].tolist())
        return BackendOutput(logits[0, 0], references, next_state)

    def read_input_shape(self) -> tuple[int, ...]:
        """Parse the graph, and return the (h, w, 3) shape of the frames that it accepts."""
        return (*list(self._read_model().input(0).shape)[2:], 3)

    def _acquire_request(self, variant: _Variant) -> Any:
        """Return an inference request that no other thread is using."""
        with self._lock:
            if variant not in self._compiled_models:
                self._compiled_models[variant] = self._load_compiled_model(variant)
                self._initial_state = [
                    np.zeros(port.shape, port.element_type.to_dtype())
                    for port in self._compiled_models[variant].inputs[1:]
                ]
            if self._idle_requests[variant]:
                return self._idle_requests[variant].pop()
            return self._compiled_models[variant].create_infer_request()

    def _load_compiled_model(self, variant: _Variant) -> Any:
        """Import the compiled model from the cache, or compile and store it."""
        import openvino

        options = {
            # A small network scales poorly over cores, so separate frames use them better.
            "NUM_STREAMS": str(PARALLEL_REQUEST_COUNT if variant.concurrent else 1),
            "INFERENCE_NUM_THREADS": get_cpu_count(),
            "INFERENCE_PRECISION_HINT": self._precision_hint,
            "ENABLE_CPU_PINNING": False,
        }
        if not self._use_cache:
            return self._compile_model(variant, options)
        core = get_openvino_core()
        # Machines with different processors may share a home directory.
        processor = [core.get_property("CPU", name) for name in PROCESSOR_PROPERTIES]
        hashes = hash_bytes(self._content), hash_file(Path(__file__))
        cache_file = CacheFile(".blob", hashes, openvino.__version__, processor, variant, options)
        blob = cache_file.read_payload()
        if blob is not None:
            # A model that OpenVINO cannot import is compiled again.
            with suppress(RuntimeError):
                return core.import_model(BytesIO(blob), "CPU", options)
        compiled_model = self._compile_model(variant, options)
        with suppress(RuntimeError):
            cache_file.write_payload(compiled_model.export_model().getvalue())
        return compiled_model

    def _compile_model(self, variant: _Variant, options: dict[str, Any]) -> Any:
        model = self._read_model()
        try:
            with _INITIALIZATION_LOCK:
                _optimize_single_channel_resizes(model)
                model = _add_input_conversion(model, variant.is_uint8)
            return get_openvino_core().compile_model(model, "CPU", options)
        except RuntimeError as error:
            raise PolypError("OpenVINO cannot run this model: use the torch backend") from error

    def _read_model(self) -> Any:
        try:
            return get_openvino_core().read_model(self._content)
        except RuntimeError as error:
            raise PolypError("OpenVINO cannot read this model: use the torch backend") from error


def _add_input_conversion(model: Any, is_uint8: bool) -> Any:
    """Return ``model`` with a (1, h, w, 3) uint8 or float32 tensor as its first input."""
    from openvino import Layout, Type
    from openvino.preprocess import PrePostProcessor

    processor = PrePostProcessor(model)
    frame_input = processor.input(0)
    frame_input.tensor().set_element_type(Type.u8 if is_uint8 else Type.f32)
    frame_input.tensor().set_layout(Layout("NHWC"))
    frame_input.model().set_layout(Layout("NCHW"))
    return processor.build()


def _optimize_single_channel_resizes(model: Any) -> None:
    """Rewrite each resize of a (1, 1, h, w) tensor as a 2-D resize, in place.

    OpenVINO vectorizes a 4-D resize over the channels, which is slow for a single one.
    """
    from openvino import opset11 as ops

    for node in model.get_ops():
        if node.get_type_name() != "Interpolate" or node.get_output_partial_shape(0).is_dynamic:
            continue
        attributes, shape = node.get_attributes(), list(node.shape)
        if shape[:2] != [1, 1] or attributes["mode"] != "linear_onnx" or attributes["antialias"]:
            continue
        resized = ops.interpolate(
            ops.squeeze(node.input_value(0), [0, 1]),
            shape[2:],
            "linear_onnx",
            "sizes",
            coordinate_transformation_mode=attributes["coordinate_transformation_mode"],
        )
        node.output(0).replace(ops.unsqueeze(resized, [0, 1]).output(0))
