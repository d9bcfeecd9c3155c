"""Score one output of a model, in this process or in a worker process. Torch-free."""

import gc
import mmap
import multiprocessing
import os
import signal
import threading
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from queue import SimpleQueue

import numpy as np

from mmseg_polyp.errors import DatasetError, PolypError
from mmseg_polyp.fileio.masks import read_mask
from mmseg_polyp.fileio.outputs import write_mask, write_probability_map

from .frame_table import FrameResult
from .functional import compute_frame_metrics

# The value of the predicted mask where the model's output is not a number.
NAN_LABEL = 2
# Enough for a 4K frame. Only the pages that are written occupy memory.
BUFFER_SIZE = 2**25

# In a worker process, the buffers that it shares with its parent.
_shared_buffers: list[mmap.mmap] = []


@dataclass
class Sample:
    """A labeled frame to score.

    Attributes:
        subset_name: The test subset of the frame.
        protocol: The evaluation protocol of that subset.
        split: Its split.
        frame: The result, whose ``values`` are empty until it is scored.
        gt_mask: The (H, W) uint8 labels. If None, they are read from ``frame.mask_path``.
    """

    subset_name: str
    protocol: str
    split: str
    frame: FrameResult
    gt_mask: np.ndarray | None = None


# A scored sample, and its (3, 256) curves.
type SampleResult = tuple[Sample, np.ndarray]


def score_sample(
    sample: Sample, output: np.ndarray, output_directory: Path | None = None
) -> SampleResult:
    """Compute the metrics of ``sample``, and save its maps in ``output_directory``, if any.

    Args:
        sample: The frame and its ground truth.
        output: (2, H, W) uint8: the probability map, and the mask of 0, 1 and ``NAN_LABEL``.
        output_directory: The directory for masks and probability maps.
    """
    frame, gt_mask = sample.frame, sample.gt_mask
    if output[1].max() == NAN_LABEL:
        raise PolypError(f"the model's output for {frame.image_path} is not a number (NaN)")
    prediction, pred_mask = output[0], output[1].view(bool)
    if gt_mask is None:
        gt_mask = read_mask(Path(frame.mask_path)) if frame.mask_path else np.zeros_like(prediction)
    if gt_mask.shape != prediction.shape or gt_mask.max() > 1:
        raise DatasetError(
            f"{frame.mask_path}: expected labels of 0 and 1 with the shape {prediction.shape} of "
            f"{frame.image_path}, got a maximum label of {gt_mask.max()} and shape {gt_mask.shape}"
        )
    values, curves = compute_frame_metrics(prediction, gt_mask, pred_mask)
    frame = replace(frame, values=values)
    if output_directory:
        relative_path = str(Path(sample.subset_name, frame.clip, frame.stem))
        write_mask(output_directory, relative_path, pred_mask)
        prediction_path = write_probability_map(output_directory, relative_path, prediction)
        frame.prediction_path = str(prediction_path.absolute())
    return replace(sample, frame=frame, gt_mask=None), curves


class ScoringProcessPool:
    """Run :func:`score_sample` in forked processes, so that scoring does not hold the GIL.

    With a GPU, the thread that launches the network needs the GIL almost all the time. Outputs
    reach the workers through shared memory, because a pipe carries too few frames a second.

    Args:
        process_count: The number of worker processes. They start immediately.
    """

    def __init__(self, process_count: int):
        # A second buffer for each process is filled while it scores the first.
        self._buffers = [mmap.mmap(-1, BUFFER_SIZE) for _ in range(2 * process_count)]
        self._free_indices: SimpleQueue[int] = SimpleQueue()
        for index in range(len(self._buffers)):
            self._free_indices.put(index)
        self._executor = ProcessPoolExecutor(
            process_count, multiprocessing.get_context("fork"), _start_worker, (self._buffers,)
        )
        # The first call forks the workers, which must precede any scoring thread.
        self._executor.submit(os.getpid).result()

    def score_sample(
        self, sample: Sample, output: np.ndarray, output_directory: Path | None = None
    ) -> SampleResult:
        """Call :func:`score_sample` in a worker, and wait for it. Thread-safe."""
        if output.nbytes > BUFFER_SIZE:
            return score_sample(sample, output, output_directory)
        index = self._free_indices.get()
        try:
            np.ndarray(output.shape, np.uint8, self._buffers[index])[:] = output
            arguments = (sample, index, output.shape, output_directory)
            return self._executor.submit(_score_shared_output, *arguments).result()
        finally:
            self._free_indices.put(index)

    def shutdown(self) -> None:
        """Wait for the running calls, and end the workers."""
        self._executor.shutdown()


def _start_worker(buffers: Sequence[mmap.mmap]) -> None:
    # Collecting an inherited CUDA object would call CUDA, which fails in a forked process.
    gc.freeze()
    _shared_buffers[:] = buffers
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    """An orphaned worker would keep the locks on the run's directories, which it has inherited."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)


def _score_shared_output(
    sample: Sample, buffer_index: int, shape: tuple[int, ...], output_directory: Path | None
) -> SampleResult:
    output = np.ndarray(shape, np.uint8, _shared_buffers[buffer_index])
    return score_sample(sample, output, output_directory)
