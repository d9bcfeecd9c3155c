"""Run a :class:`Network` with torch: eagerly, compiled, or as a CUDA graph."""

import threading
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from mmseg_polyp.errors import PolypError
from mmseg_polyp.utils.devices import disable_tf32
from mmseg_polyp.utils.resizing import convert_to_array, convert_to_batch

from ..network import Network
from .base import BackendOutput, ModelInput, Runtime

DTYPES = {"float32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
CUDA_GRAPH_WARMUP_STEPS = 3

ForwardFunction = Callable[..., Sequence[Tensor]]


class TorchBackend:
    """A :class:`Backend` that runs a torch module. Its states stay on the device.

    Args:
        network: The network. It is moved and cast in place.
        runtime: The device, the precision, and ``"torch"``, ``"compile"`` or ``"cuda-graph"``.
        example: An (h, w, 3) network input of the shape to prepare for.
    """

    def __init__(self, network: Network, runtime: Runtime, example: ModelInput):
        self._device = torch.device(runtime.device)
        self._lock = threading.Lock()
        self._forward: ForwardFunction = network
        with disable_tf32():
            network.move_to_device(self._device, DTYPES[runtime.precision])
            frame = convert_to_batch(example).to(self._device)
            self._initial_state = network.create_initial_state(frame)
            if runtime.backend == "compile":
                self._forward = torch.compile(network, dynamic=False)
            elif runtime.backend == "cuda-graph":
                if network.uses_sliding_window:
                    raise PolypError(
                        "sliding windows cannot run in a CUDA graph: use the torch backend"
                    )
                self._forward = CUDAGraphFunction(network, (frame, *self._initial_state))

    @torch.no_grad()
    def __call__(
        self, frame: ModelInput, state: Sequence[Tensor] = (), concurrent: bool = False
    ) -> BackendOutput:
        with self._lock, disable_tf32():
            batch = convert_to_batch(frame).to(self._device)
            logits, *next_state = self._forward(batch, *(state or self._initial_state))
        references = ()
        if len(next_state) > len(self._initial_state):
            references = tuple(next_state.pop(0)[0].tolist())
        return BackendOutput(convert_to_array(logits[0, 0]), references, next_state)


class CUDAGraphFunction:
    """Replays a function's captured kernels. At batch size 1, launch overhead exceeds their time.

    Args:
        function: Maps tensors to a sequence of tensors, with no branch on their values.
        example_inputs: CUDA tensors with the shapes and dtypes of all later inputs.
    """

    @torch.no_grad()
    def __init__(self, function: ForwardFunction, example_inputs: Sequence[Tensor]):
        self._static_inputs = [tensor.clone() for tensor in example_inputs]
        self._device = self._static_inputs[0].device
        with torch.cuda.device(self._device):
            # The first calls select algorithms and allocate memory, which must not be captured.
            stream = torch.cuda.Stream()
            stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(stream):
                for _ in range(CUDA_GRAPH_WARMUP_STEPS):
                    function(*self._static_inputs)
            torch.cuda.current_stream().wait_stream(stream)
            self._graph = torch.cuda.CUDAGraph()
            # Other threads may be copying earlier results, which must not abort the capture.
            with torch.cuda.graph(self._graph, stream=stream, capture_error_mode="thread_local"):
                self._static_outputs = function(*self._static_inputs)

    def __call__(self, *inputs: Tensor) -> list[Tensor]:
        with torch.cuda.device(self._device):
            for static_input, tensor in zip(self._static_inputs, inputs, strict=True):
                static_input.copy_(tensor)
            self._graph.replay()
            # Each video owns its state, and the next replay overwrites the static outputs.
            return [output.clone() for output in self._static_outputs]
