"""A training step that never waits for the device, and that can replay a CUDA graph."""

from .graph_cache import GraphCache
from .graph_recorder import CudaGraphRecorder
from .train_step import TrainStep

__all__ = ["CudaGraphRecorder", "GraphCache", "TrainStep"]
