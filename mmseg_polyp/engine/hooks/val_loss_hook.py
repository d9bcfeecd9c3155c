"""The validation loss, computed from the logits that validation predicts anyway."""

from collections.abc import Hashable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from mmengine.dist import all_gather_object
from mmengine.hooks import Hook
from mmengine.runner import Runner
from mmseg.models import EncoderDecoder
from mmseg.models.decode_heads.decode_head import BaseDecodeHead
from mmseg.registry import HOOKS
from mmseg.structures import SegDataSample
from mmseg.utils import SampleList
from torch import Tensor, nn
from torch.utils.hooks import RemovableHandle

from mmseg_polyp.engine.runner_utils import unwrap_segmentor
from mmseg_polyp.fileio.masks import read_mask
from mmseg_polyp.models.utils import get_final_head

# mmengine's ValLoop uses the same key for models that return their own loss.
VAL_LOSS_KEY = "val_loss"
PROBABILITY_EPSILON = 1e-7
MASK_READER_COUNT = 4


@HOOKS.register_module()
class ValLossHook(Hook):
    """Add ``val_loss`` to the validation metrics, without a second forward pass.

    ``val_loss`` is the sum of the final decode head's ``loss_decode`` terms on the predicted
    logits, averaged over the labeled frames. Like the training loss, it is computed at the input
    resolution, before thresholding and tracking. It excludes auxiliary heads, intermediate
    predictions and pixel samplers, which inference does not run.

    Labels are a sample's ``gt_sem_seg`` or, for ``PolypDataset`` and ``SUNSEGDataset``, its mask
    file. If the head's losses do not apply to a logit map, as with Mask2Former's matching loss, the
    hook logs a warning and reports no ``val_loss``.
    """

    # The metric must exist before RuntimeInfoHook copies the metrics to the log.
    priority = "HIGHEST"

    def __init__(self) -> None:
        self._is_supported = True
        self._frame_losses: dict[Hashable, float] = {}
        self._pending_labels: list[Future[Tensor | None]] = []
        self._executor: ThreadPoolExecutor | None = None
        self._forward_hook_handle: RemovableHandle | None = None

    def before_val_epoch(self, runner: Runner) -> None:
        """Register a forward hook that precedes ``MaskHook``'s, which modifies the logits."""
        self._frame_losses.clear()
        if self._is_supported:
            self._executor = ThreadPoolExecutor(MASK_READER_COUNT)
            self._forward_hook_handle = unwrap_segmentor(runner).register_forward_hook(
                lambda model, _, outputs: self._record_losses(runner, model, outputs), prepend=True
            )

    def before_val_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None) -> None:
        """Start loading the labels, concurrently with the forward pass."""
        if self._executor and self._is_supported:
            self._pending_labels = [
                self._executor.submit(_load_labels, data_sample)
                for data_sample in data_batch["data_samples"]
            ]

    def after_val_epoch(self, runner: Runner, metrics: dict | None = None) -> None:
        """Add the mean loss over all ranks to ``metrics``."""
        if self._forward_hook_handle:
            self._forward_hook_handle.remove()
        if self._executor:
            self._executor.shutdown()
        self._forward_hook_handle = self._executor = None
        # DefaultSampler repeats frames to give all ranks the same count. Their keys coincide.
        frame_losses: dict[Hashable, float] = {}
        for rank_losses in all_gather_object(self._frame_losses):
            frame_losses |= rank_losses
        if frame_losses and metrics is not None:
            metrics.setdefault(VAL_LOSS_KEY, fmean(frame_losses.values()))
            # LogProcessor averages any "loss" key over its history, here over past validations.
            runner.message_hub.log_scalars.pop(f"val/{VAL_LOSS_KEY}", None)

    def _record_losses(self, runner: Runner, model: EncoderDecoder, outputs: SampleList) -> None:
        pending_labels, self._pending_labels = self._pending_labels, []
        for data_sample, future in zip(outputs, pending_labels, strict=False):
            labels = future.result()
            if labels is None:
                continue
            head = get_final_head(model)
            try:
                loss = _compute_loss(head, data_sample, labels)
            # Heads and losses are arbitrary user code, and a log entry must not end a run.
            except (AttributeError, IndexError, RuntimeError, TypeError, ValueError) as error:
                runner.logger.warning(
                    f"{VAL_LOSS_KEY} is not computed: cannot apply the loss_decode of "
                    f"{type(head).__name__} to its predicted logits ({error!r})"
                )
                self._is_supported = False
                self._frame_losses.clear()
                return
            frame_key = data_sample.get("img_path") or (runner.rank, len(self._frame_losses))
            self._frame_losses[frame_key] = loss


def _load_labels(data_sample: SegDataSample) -> Tensor | None:
    """Return the (H, W) labels of the region that the model sees, or None if there are none."""
    if "labelled" not in data_sample:
        # The sample comes from one of mmseg's datasets.
        return data_sample.gt_sem_seg.data[0] if "gt_sem_seg" in data_sample else None
    if not data_sample.labelled:
        return None
    if not data_sample.get("seg_map_path"):
        # The frame is polyp-free.
        return torch.zeros(1, 1, dtype=torch.uint8)
    mask = read_mask(Path(data_sample.seg_map_path))
    if "view" in data_sample:
        mask = data_sample.view.crop(mask)
    return torch.from_numpy(np.ascontiguousarray(mask, dtype=np.uint8))


def _compute_loss(head: BaseDecodeHead, data_sample: SegDataSample, labels: Tensor) -> float:
    """Sum the losses of ``head`` for one predicted ``data_sample`` and its (H, W) ``labels``."""
    input_size = tuple(data_sample.img_shape[:2])
    # Nearest-neighbor sampling takes the same pixels from the logits and from the labels.
    logits = F.interpolate(data_sample.seg_logits.data[None], input_size, mode="nearest-exact")
    logits = logits.float()
    if logits.shape[1] == 1:
        # With one channel, mmseg has already applied the sigmoid.
        logits = logits.logit(PROBABILITY_EPSILON)
    labels = F.interpolate(labels[None, None].float(), input_size, mode="nearest-exact")
    labels = labels[0].to(logits.device, torch.long)
    criteria = head.loss_decode
    if not isinstance(criteria, nn.ModuleList):
        criteria = [criteria]
    with torch.autocast(logits.device.type, enabled=False):
        losses = [
            criterion(logits, labels, weight=None, ignore_index=head.ignore_index).mean()
            for criterion in criteria
        ]
    return torch.stack(losses).sum().item()
