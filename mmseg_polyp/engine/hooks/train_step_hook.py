"""Installation of the training step that does not wait for the device."""

import logging
from contextlib import ExitStack
from typing import Any

from mmengine.hooks import CheckpointHook, Hook
from mmengine.logging import print_log
from mmengine.model import BaseModel, MMDistributedDataParallel
from mmengine.optim import OptimWrapperDict
from mmengine.runner import IterBasedTrainLoop, Runner
from mmseg.registry import HOOKS

from mmseg_polyp.engine.optimizers.group_merging import merge_groups_during_steps
from mmseg_polyp.engine.train_step import CudaGraphRecorder, GraphCache, TrainStep

STOCK_TRAIN_STEPS = (BaseModel.train_step, MMDistributedDataParallel.train_step)


@HOOKS.register_module()
class TrainStepHook(Hook):
    """Train without host synchronization, and optionally replay each step as a CUDA graph.

    The weights are those of mmengine's ``train_step``. On a GPU, hooks receive the losses of the
    previous iteration, except before a checkpoint or a validation. The hook has no effect on a
    model with its own ``train_step``, with several optimizers, or under mmengine's ``compile``.

    Args:
        cuda_graph: On a GPU, capture the forward and backward pass once for each batch shape. If
            the capture fails, or differs from the eager pass, training continues eagerly.
        max_graphs: The number of batch shapes to capture. Further shapes run eagerly.
        compile: Apply ``torch.compile`` to the backbone and the heads. A dict gives its arguments.
        asynchronous: Use this step on a GPU, which ``cuda_graph`` and ``compile`` imply. Otherwise
            a GPU runs mmengine's step. A CPU always uses this one.

    Attributes:
        train_step: The installed step, or None.
    """

    def __init__(
        self,
        cuda_graph: bool = False,
        max_graphs: int = 16,
        compile: bool | dict = False,
        asynchronous: bool = False,
    ):
        self.cuda_graph = cuda_graph
        self.asynchronous = asynchronous or cuda_graph or compile is not False
        self.max_graphs = max_graphs
        self.compile_options: dict | None = None
        if compile is not False:
            self.compile_options = {} if compile is True else dict(compile)
        self.train_step: TrainStep | None = None
        self._exit_stack = ExitStack()

    def before_train(self, runner: Runner) -> None:
        """Replace ``train_step`` on the runner's model, not on its class."""
        is_on_cpu = all(parameter.is_cpu for parameter in runner.model.parameters())
        if not is_on_cpu and not self.asynchronous:
            return
        if not _has_stock_train_step(runner):
            if self.cuda_graph or self.compile_options is not None:
                print_log(
                    "TrainStepHook ignores cuda_graph and compile: the run has a custom or "
                    "compiled train_step, or several optimizers",
                    "current",
                    logging.WARNING,
                )
            return
        graph_cache = self._build_graph_cache(runner)
        self.train_step = TrainStep(runner.model, graph_cache, self.compile_options)
        runner.model.train_step = self.train_step
        self._exit_stack.callback(delattr, runner.model, "train_step")
        for handle in merge_groups_during_steps(runner.optim_wrapper.optimizer):
            self._exit_stack.callback(handle.remove)

    def before_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None) -> None:
        """Request the current losses if ``LossGuardHook`` must check them before a save."""
        if self.train_step:
            self.train_step.waits_for_losses = self._may_save_after_iteration(runner, batch_idx)

    def after_train(self, runner: Runner) -> None:
        """Restore the model's own ``train_step``, and release the graphs."""
        self._exit_stack.close()
        self.train_step = None

    def _build_graph_cache(self, runner: Runner) -> GraphCache | None:
        recorder = self.build_recorder(runner) if self.cuda_graph else None
        if recorder is None:
            return None
        return GraphCache(runner.model, runner.optim_wrapper, recorder, self.max_graphs)

    def build_recorder(self, runner: Runner) -> CudaGraphRecorder | None:
        """Return the recorder for the model's device, or None if that has no graphs."""
        device = next(runner.model.parameters()).device
        if device.type == "cuda":
            return CudaGraphRecorder(device)
        print_log(f"Training without CUDA graphs: the device is {device}", "current")
        return None

    def _may_save_after_iteration(self, runner: Runner, batch_idx: int) -> bool:
        loop = runner.train_loop
        if self.is_last_train_iter(runner) or self.end_of_epoch(loop.dataloader, batch_idx):
            return True
        is_iteration_based = isinstance(loop, IterBasedTrainLoop)
        if is_iteration_based and self.every_n_train_iters(runner, loop.val_interval):
            return True
        return any(
            self.every_n_train_iters(runner, hook.interval, hook.save_begin)
            for hook in runner.hooks
            if isinstance(hook, CheckpointHook) and not hook.by_epoch
        )


def _has_stock_train_step(runner: Runner) -> bool:
    model = runner.model
    return (
        type(model).train_step in STOCK_TRAIN_STEPS
        and "train_step" not in vars(model)
        and not getattr(model, "detect_anomalous_params", False)
        and not isinstance(runner.optim_wrapper, OptimWrapperDict)
    )
