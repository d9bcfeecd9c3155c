"""Load a model and prepare its back end. torch is imported only if the back end needs it."""

import copy
import logging
import operator
import os
import threading
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mmseg_polyp.checkpoint.metadata import ModelMetadata
from mmseg_polyp.checkpoint.paths import BUNDLED_MODELS_DIRECTORY, get_model_path
from mmseg_polyp.checkpoint.preprocessing import Preprocessor
from mmseg_polyp.errors import ConfigError, PolypError
from mmseg_polyp.utils.hashing import hash_file, hash_values, hash_weights

from .backends.base import Backend, ModelInput
from .backends.graph_cache import GraphCacheEntry
from .backends.openvino_backend import OpenVINOBackend
from .backends.selection import select_runtime, should_prefer_openvino
from .onnx.graph import OnnxGraph, is_onnx_path, read_onnx_graph

if TYPE_CHECKING:
    from mmseg_polyp.checkpoint.model_file import ModelFile

    from .device_resizer import DeviceResizer
    from .network import Network

MAX_BACKEND_COUNT = 8
# The value of `resize_on_device` on a GPU, unless the caller sets it.
RESIZE_ON_GPU_BY_DEFAULT = False

logger = logging.getLogger("mmseg_polyp")


class LoadedModel:
    """A model's metadata, its preprocessor, and a back end for each input shape.

    Args:
        model: An ONNX file, a model in memory, or anything that :func:`get_model_path` resolves.
        size: The network's input (width, height), or None for that of the model's pipeline.
        precision: One of ``PRECISIONS``, or ``"auto"``.
        backend: One of ``BACKENDS``, or None for torch. With None, a bundled model runs in
            OpenVINO on a CPU and as a CUDA graph on a GPU, and an ONNX file runs in OpenVINO.
            On a CPU, ``"auto"`` also selects OpenVINO for any other file, and for a model in memory
            if ``frame_count`` is large.
        device: A torch device or its name. None selects a supported GPU, if there is one.
        frame_count: The expected number of frames.
        resize_on_device: Resize frames and upsample masks with torch on ``device``, instead of on
            the CPU. A pipeline other than one ``SmoothResize`` or ``QuickResize`` still runs on
            the CPU. None means ``RESIZE_ON_GPU_BY_DEFAULT`` on a GPU, and False elsewhere.

    Attributes:
        name: The stem of the model's file.
        runtime: The resolved device, precision and back end.
        metadata: The model's metadata, with the postprocessing attributes resolved.
        preprocessor: Maps a frame to the network input, on the CPU.
        resize_on_device: The resolved value of that argument.
    """

    def __init__(
        self,
        model: str | os.PathLike | ModelFile,
        size: Sequence[int] | None,
        precision: str,
        backend: str | None,
        device: Any,
        frame_count: float = 0,
        resize_on_device: bool | None = None,
    ):
        self._source = get_model_path(model) if isinstance(model, str | os.PathLike) else model
        self._size = None if size is None else tuple(operator.index(side) for side in size)
        self._lock = threading.Lock()
        self._backends: dict[tuple, Backend] = {}
        path = self._source if isinstance(self._source, Path) else None
        self.name = path.stem if path else "a model in memory"

        graph = None
        if path and is_onnx_path(path):
            if self._size or backend not in (None, "auto", "openvino"):
                raise PolypError(
                    "an ONNX file runs with OpenVINO, at its own input size; got "
                    f"backend={backend!r}, size={self._size}"
                )
            graph = read_onnx_graph(path)
            backend = "openvino"
        is_bundled = path is not None and path.parent == BUNDLED_MODELS_DIRECTORY
        prefer_openvino = backend == "auto" and should_prefer_openvino(bool(path), frame_count)
        self.runtime = select_runtime(
            device,
            precision,
            backend or "auto",
            prefer_openvino=is_bundled or prefer_openvino,
            prefer_cuda_graph=is_bundled,
        )
        uses_openvino = self.runtime.backend == "openvino"
        is_onnx_file = graph is not None
        if resize_on_device is None:
            resize_on_device = RESIZE_ON_GPU_BY_DEFAULT and self.runtime.device.startswith("cuda")
        if resize_on_device and uses_openvino:
            raise ConfigError(
                "resize_on_device=True needs a torch back end, but this model runs in OpenVINO: "
                "set backend='torch', or a GPU as device"
            )
        self.resize_on_device = resize_on_device
        if uses_openvino and graph is None:
            graph = self._get_cache_entry().read()
        self.metadata: ModelMetadata = graph.metadata if graph else self.network.metadata
        self.preprocessor = Preprocessor(self.metadata.pipeline, self._size)
        if graph:
            self._add_openvino_backend(graph, is_onnx_file)
        if uses_openvino and not self._start_openvino(required=backend == "openvino"):
            self.runtime = select_runtime(self.runtime.device, precision, "torch")
        self._prepare_fixed_size_backend()

    @property
    def model_threshold(self) -> float:
        """The model's own probability threshold."""
        assert self.metadata.threshold is not None
        return self.metadata.threshold

    @cached_property
    def network(self) -> Network:
        """The torch module. If the graph is cached, it is loaded only on first access."""
        from mmseg_polyp.checkpoint.model_file import ModelFile
        from mmseg_polyp.utils import register_all_modules

        from .network import Network

        register_all_modules(init_default_scope=False)
        if isinstance(self._source, Path):
            return Network(ModelFile.load(self._source))
        # A back end casts the weights in place, which must not affect the caller's model.
        return Network(copy.deepcopy(self._source))

    @property
    def mask_upsampler(self) -> Callable[[np.ndarray, Sequence[int], float], np.ndarray] | None:
        """The ``mask_upsampler`` of a ``Postprocessor``, or None without ``resize_on_device``."""
        return self._device_resizer.upsample_mask if self.resize_on_device else None

    def preprocess_image(self, image: np.ndarray) -> ModelInput:
        """Map an (H, W, 3) RGB uint8 crop to the (h, w, 3) network input.

        With ``resize_on_device``, the result may be a tensor on the device.
        """
        if self.resize_on_device and self.preprocessor.single_resize:
            return self._device_resizer.resize_image(image, self.preprocessor.single_resize)
        return self.preprocessor(image)

    def get_backend(self, example: ModelInput) -> Backend:
        """Return the back end for inputs with the (h, w, 3) shape of ``example``."""
        with self._lock:
            if example.shape not in self._backends:
                if len(self._backends) == MAX_BACKEND_COUNT:
                    oldest_shape = next(iter(self._backends))
                    del self._backends[oldest_shape]
                self._backends[example.shape] = self._create_backend(example)
            return self._backends[example.shape]

    def _add_openvino_backend(self, graph: OnnxGraph, is_onnx_file: bool) -> None:
        backend = OpenVINOBackend(graph.content, self.runtime.precision)
        # Parsing takes long, and a cached graph has already run at the pipeline's size.
        if self.preprocessor.fixed_size and not is_onnx_file:
            width, height = self.preprocessor.fixed_size
            self._backends[height, width, 3] = backend
        else:
            self._backends[backend.read_input_shape()] = backend

    def _start_openvino(self, required: bool) -> bool:
        """Prepare OpenVINO. Return False to fall back to torch, unless it is ``required``."""
        # Without a fixed input size, the network would be traced again for each frame size.
        if not required and not self.preprocessor.fixed_size:
            return False
        try:
            self._prepare_fixed_size_backend()
        except PolypError as error:
            if required:
                raise
            logger.info("running in torch, since OpenVINO failed (%s)", error)
            self._backends.clear()
            return False
        return True

    def _prepare_fixed_size_backend(self) -> None:
        """Create the back end if the input size is fixed, so that an invalid size fails early."""
        if not self.preprocessor.fixed_size:
            return
        width, height = self.preprocessor.fixed_size
        example = self.preprocessor(np.zeros((height, width, 3), np.uint8))
        try:
            backend = self.get_backend(example)
            # A stateful model has already run, to create its initial state.
            if self._size and not self.metadata.is_stateful:
                backend(example)
        except (RuntimeError, AssertionError) as error:
            raise PolypError(f"the model cannot run at {width} x {height}: {error}") from error

    def _create_backend(self, example: ModelInput) -> Backend:
        if self.runtime.backend != "openvino":
            from .backends.torch_backend import TorchBackend

            return TorchBackend(self.network, self.runtime, example)
        entry = self._get_cache_entry(() if self.preprocessor.fixed_size else example.shape)
        graph = entry.read()
        if graph is None:
            logger.info("preparing this model for OpenVINO, which is done once")
            from .onnx.tracing import list_source_files, trace_network
            from .onnx.verification import verify_openvino_graph

            height, width = example.shape[:2]
            content = trace_network(self.network, (width, height)).SerializeToString()
            verify_openvino_graph(self.network, content, example.shape)
            graph = OnnxGraph(content, self.metadata.replace_pipeline(self.preprocessor.pipeline))
            entry.write(graph, list_source_files(self.network))
        return OpenVINOBackend(graph.content, self.runtime.precision)

    def _get_cache_entry(self, input_shape: tuple[int, ...] = ()) -> GraphCacheEntry:
        return GraphCacheEntry(self._model_hash, self._size, input_shape)

    @cached_property
    def _device_resizer(self) -> DeviceResizer:
        from .device_resizer import DeviceResizer

        return DeviceResizer(self.runtime.device, self.metadata.align_corners)

    @cached_property
    def _model_hash(self) -> str:
        if isinstance(self._source, Path):
            return hash_file(self._source)
        settings = self._source.metadata.get_settings()
        return hash_values(settings, hash_weights(self.network.state_dict()))
