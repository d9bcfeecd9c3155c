"""Detection of a diverged training run."""

from typing import Any

import torch
from mmengine.hooks import Hook
from mmengine.runner import Runner
from mmseg.registry import HOOKS

from mmseg_polyp.engine.runner_utils import unwrap_segmentor
from mmseg_polyp.errors import PolypError


@HOOKS.register_module()
class LossGuardHook(Hook):
    """Raise ``PolypError`` at a non-finite loss, before the corrupted weights can be saved.

    It also removes ``acc_seg`` from the log of a model with one output channel, for which mmseg's
    heads report only the fraction of background pixels.
    """

    priority = "HIGHEST"

    def after_train_iter(
        self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None
    ) -> None:
        """Check ``outputs["loss"]``, before any other hook reads ``outputs``."""
        if not torch.isfinite(outputs["loss"]):
            raise PolypError(
                f"the loss is {outputs['loss'].item()} at iteration {runner.iter + 1}: lower "
                "optim_wrapper.optimizer.lr, or disable mixed precision (amp). "
                "Earlier checkpoints are intact"
            )
        if unwrap_segmentor(runner).out_channels == 1:
            accuracy_keys = [key for key in outputs if key.endswith("acc_seg")]
            for key in accuracy_keys:
                del outputs[key]
