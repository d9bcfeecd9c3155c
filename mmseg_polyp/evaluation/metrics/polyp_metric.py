"""The mmengine adapter for the metrics in ``evaluation.functional``."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine.evaluator import BaseMetric
from mmengine.logging import print_log
from mmseg.registry import METRICS
from torch import Tensor

from mmseg_polyp.errors import ConfigError
from mmseg_polyp.utils.concurrency import BoundedExecutor

from ..event_table import format_results
from ..events import DEFAULT_MIN_DURATION, EVENT_METRICS, validate_event_options
from ..functional import ALL_METRICS
from ..protocols import FrameResult, SubsetResult, aggregate_results, compute_nan_mean
from ..results import flatten_scores
from ..sample_scoring import NAN_LABEL, Sample, SampleResult, ScoringProcessPool, score_sample

# With worker processes, this many outputs may wait, so that a large batch does not block.
MAX_PENDING_SAMPLES = 128


@METRICS.register_module()
class PolypMetric(BaseMetric):
    """The published, deployed and event metrics of each test subset.

    The output has the keys ``<subset>/<metric>``, and the keys ``<metric>`` for the mean over the
    subsets, which ``save_best`` can monitor. Subsets of clips also have event metrics, which are
    NaN if the data does not support them. Unlabeled frames are skipped. See
    :func:`compute_frame_metrics` for the scores of an empty mask.

    Masks are read from ``seg_map_path`` in workers, concurrently with inference, so the test
    pipeline need not load annotations. :meth:`process` does not wait for a CUDA device.

    Args:
        output_dir: The directory in which to save predicted masks and probability maps. Defaults to
            None, which saves nothing.
        log_table: Whether to log the scores as a table too. Defaults to True.
        min_duration: The seconds for which hits or false components must last in event metrics.
            Defaults to 0.5.
        fps: The frame rate of the clips that have no frame times. Defaults to None.
        num_workers: The number of forked processes that score frames. Defaults to 0, which scores
            in threads. ``test`` sets it for a large dataset on a GPU.
        **kwargs: Passed to :class:`mmengine.evaluator.BaseMetric`: ``collect_device``, ``prefix``
            and ``collect_dir``.

    Attributes:
        subset_results: The result of each subset, with every frame's metrics. It is set on rank 0
            after an evaluation.
    """

    default_prefix = ""

    def __init__(
        self,
        output_dir: str | None = None,
        log_table: bool = True,
        min_duration: float = DEFAULT_MIN_DURATION,
        fps: float | None = None,
        num_workers: int = 0,
        **kwargs: Any,
    ):
        super().__init__(**kwargs)
        validate_event_options(min_duration, fps)
        self.output_dir = Path(output_dir) if output_dir else None
        self.log_table = log_table
        self.min_duration = min_duration
        self.fps = fps
        self.num_workers = num_workers
        self.subset_results: dict[str, SubsetResult] = {}
        self._executor = BoundedExecutor(2 * num_workers, MAX_PENDING_SAMPLES if num_workers else 0)
        self._process_pool: ScoringProcessPool | None = None

    def process(self, data_batch: Any, data_samples: Sequence[dict]) -> None:
        """Submit each labeled sample to the workers, and collect the completed results.

        Args:
            data_batch: Unused.
            data_samples: Each has (1 or 2, H, W) ``seg_logits`` and (1, H, W) ``pred_sem_seg``.
        """
        if self.num_workers and not self._process_pool:
            self._process_pool = ScoringProcessPool(self.num_workers)
        for data_sample in data_samples:
            if not data_sample.get("labelled", True):
                continue
            sample = create_sample(data_sample)
            output = pack_output(
                _compute_probability(data_sample["seg_logits"]["data"]),
                data_sample["pred_sem_seg"]["data"][0],
            )
            # Workers get only CPU data, because MPS cannot be used from other threads.
            tensors = [
                tensor.to("cpu", non_blocking=tensor.is_cuda)
                for tensor in (output, *(data_sample.get("references") or ()))
            ]
            copy_event = None
            if output.is_cuda:
                copy_event = torch.cuda.Event(blocking=True)
                copy_event.record(torch.cuda.current_stream(output.device))
            self.results += self._executor.submit(self._score_sample, sample, copy_event, *tensors)

    def evaluate(self, size: int) -> dict:
        """Wait for the pending samples, then evaluate a dataset of ``size`` samples."""
        try:
            self.results += self._executor.drain()
        finally:
            self.shutdown_workers()
        return super().evaluate(size)

    def shutdown_workers(self) -> None:
        """End the worker processes, if any. The next call of :meth:`process` starts new ones."""
        if self._process_pool:
            self._process_pool.shutdown()
            self._process_pool = None

    def compute_metrics(self, results: list[SampleResult]) -> dict[str, float]:
        """Aggregate the per-sample ``results`` of all ranks."""
        self.subset_results = aggregate_samples(results, self.min_duration, self.fps)
        if self.log_table:
            print_log(f"\n{format_results(self.subset_results)}", logger="current")
        subsets = self.subset_results.values()
        scores = {
            metric: compute_nan_mean(subset.scores[metric] for subset in subsets)
            for metric in ALL_METRICS
        }
        event_subsets = [subset for subset in subsets if subset.clip_events]
        for metric in EVENT_METRICS if event_subsets else ():
            scores[metric] = compute_nan_mean(subset.scores[metric] for subset in event_subsets)
        return scores | flatten_scores(self.subset_results)

    def _score_sample(
        self,
        sample: Sample,
        copy_event: torch.cuda.Event | None,
        output: Tensor,
        *references: Tensor,
    ) -> SampleResult:
        if copy_event:
            copy_event.synchronize()
        if references:
            sample.frame.references = references[0].tolist()
        score = self._process_pool.score_sample if self._process_pool else score_sample
        return score(sample, output.numpy(), self.output_dir)


def create_sample(data_sample: Mapping[str, Any]) -> Sample:
    """Extract what identifies a frame and its ground truth from ``SegDataSample.to_dict()``."""
    image_path = data_sample.get("img_path")
    frame = FrameResult(
        clip=data_sample.get("clip", ""),
        stem=data_sample.get("stem") or Path(str(image_path)).stem,
        values={},
        image_path=image_path,
        mask_path=data_sample.get("seg_map_path"),
        position=data_sample.get("position", 0),
        is_endpoint=data_sample.get("position") == 0 or data_sample.get("is_last", False),
        patient=data_sample.get("patient", ""),
        time=data_sample.get("frame_time"),
        polyp_id=data_sample.get("polyp_id", ""),
        tags=data_sample.get("tags", ()),
    )
    return Sample(
        subset_name=data_sample.get("set", "test"),
        protocol=data_sample.get("protocol", "image"),
        split=data_sample.get("split", ""),
        frame=frame,
        gt_mask=_get_pipeline_mask(data_sample),
    )


def pack_output(probability: Tensor, pred_mask: Tensor) -> Tensor:
    """Pack (H, W) probabilities and an (H, W) mask as the (2, H, W) input of ``score_sample``."""
    # The rounding of quantize_probability, on the device.
    levels = (probability.float() * 255).sub_(0.5).ceil_().byte()
    labels = pred_mask.bool().to(levels).masked_fill_(probability.isnan(), NAN_LABEL)
    return torch.stack([levels, labels])


def aggregate_samples(
    results: Iterable[SampleResult], min_duration: float, fps: float | None
) -> dict[str, SubsetResult]:
    """Group scored samples by subset, and call :func:`aggregate_results` for each subset."""
    frame_results, splits = defaultdict(list), defaultdict(set)
    for sample, curves in results:
        frame_results[sample.subset_name, sample.protocol].append((sample.frame, curves))
        splits[sample.subset_name].add(sample.split)
    return {
        name: aggregate_results(
            frame_results[name, protocol],
            protocol,
            "+".join(sorted(splits[name])),
            min_duration,
            fps,
        )
        for name, protocol in sorted(frame_results)
    }


def _compute_probability(seg_logits: Tensor) -> Tensor:
    """Convert (1 or 2, H, W) ``seg_logits`` to the (H, W) foreground probability."""
    channel_count = len(seg_logits)
    if channel_count > 2:
        raise ConfigError(f"PolypMetric supports two classes, got {channel_count}: use IoUMetric")
    if channel_count == 1:
        # mmseg has already applied the sigmoid to a single channel.
        return seg_logits[0]
    return seg_logits.float().softmax(0)[1]


def _get_pipeline_mask(data_sample: Mapping[str, Any]) -> np.ndarray | None:
    """Return the (H, W) mask that the pipeline loaded, or None if it is to be read from its file.

    The mask of a ``PolypDataset`` sample is always read from its file, without any transform.
    """
    is_polyp_dataset_sample = "labelled" in data_sample and data_sample.get("img_path")
    if "gt_sem_seg" not in data_sample or is_polyp_dataset_sample:
        return None
    return data_sample["gt_sem_seg"]["data"][0].byte().cpu().numpy()
