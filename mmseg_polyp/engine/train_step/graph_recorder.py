"""The capture of a function as a CUDA graph."""

import gc
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import torch


class CudaGraphRecorder:
    """Captures functions as CUDA graphs that share one memory pool.

    A replay may overwrite the outputs of any other graph, so use outputs before the next replay.

    Args:
        device: The current CUDA device.
    """

    def __init__(self, device: torch.device):
        self.device = device
        # Graphs reuse each other's memory only if they are captured on the same stream.
        self._stream = torch.cuda.Stream(device)
        self._pool = torch.cuda.graph_pool_handle()
        self._reserved_bytes = 0

    def record[T](self, function: Callable[[], T]) -> tuple[Callable[[], None], T]:
        """Return a function that replays ``function``, and the outputs that each replay updates.

        ``function`` also runs twice eagerly. If it cannot be captured, an exception is raised, and
        the caller must discard this recorder and its graphs. The device stays usable.
        """
        torch.cuda.synchronize(self.device)
        # Memory that is cached for the default stream is unavailable to another stream.
        torch.cuda.empty_cache()
        try:
            # torch.cuda.graph may not restore the current stream if the capture fails.
            with torch.cuda.stream(self._stream):
                # The first call creates the library handles and workspaces of this stream.
                function()
                # This error is raised before the capture, which the driver would otherwise abort.
                with reject_synchronization():
                    function()
                return self._capture(function)
        finally:
            torch.cuda.synchronize(self.device)

    def has_memory_for_eager_step(self) -> bool:
        """Return whether the device could hold the memory of the graphs a second time."""
        total_bytes = torch.cuda.get_device_properties(self.device).total_memory
        return 2 * self._reserved_bytes < total_bytes

    def _capture[T](self, function: Callable[[], T]) -> tuple[Callable[[], None], T]:
        # The destructors of unreachable CUDA objects would invalidate the capture.
        gc.collect()
        generator = torch.cuda.default_generators[self.device.index]
        idle_generator = generator.clone_state()
        graph = torch.cuda.CUDAGraph()
        try:
            # The data loader's pin-memory thread and NCCL's watchdog make CUDA calls meanwhile.
            with torch.cuda.graph(
                graph, pool=self._pool, stream=self._stream, capture_error_mode="thread_local"
            ):
                outputs = function()
        except Exception:
            # An aborted capture may leave the generator and the allocator in capture mode.
            generator.graphsafe_set_state(idle_generator)
            with suppress(RuntimeError):
                torch._C._cuda_endAllocateToPool(self.device.index, self._pool)
            raise
        self._reserved_bytes = torch.cuda.memory_reserved(self.device)
        return graph.replay, outputs


@contextmanager
def reject_synchronization() -> Iterator[None]:
    """Raise ``RuntimeError`` at any operation that makes the host wait for a CUDA stream."""
    previous_mode = torch.cuda.get_sync_debug_mode()
    # torch warns that this mode is a prototype.
    with warnings.catch_warnings(action="ignore"):
        torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    finally:
        torch.cuda.set_sync_debug_mode(previous_mode)
