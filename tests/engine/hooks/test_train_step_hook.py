from types import SimpleNamespace
from unittest.mock import Mock

import pytest
import torch
from mmengine.hooks import CheckpointHook
from mmengine.model import BaseModel
from mmengine.optim import OptimWrapper
from mmengine.runner import EpochBasedTrainLoop, IterBasedTrainLoop

from mmseg_polyp.engine import TrainStepHook


class StockStepModel(BaseModel):
    def forward(self, *args, **kwargs):
        raise NotImplementedError


class CustomStepModel(StockStepModel):
    def train_step(self, data, optim_wrapper):
        raise NotImplementedError


def build_runner(model, **attributes):
    optimizer = torch.optim.SGD([torch.nn.Parameter(torch.zeros(1))])
    return SimpleNamespace(model=model, optim_wrapper=OptimWrapper(optimizer), **attributes)


@pytest.mark.parametrize(
    "model_class, is_replaced", [(StockStepModel, True), (CustomStepModel, False)]
)
def test_only_the_stock_step_is_replaced_and_only_during_training(model_class, is_replaced):
    hook, runner = TrainStepHook(), build_runner(model_class())
    hook.before_train(runner)
    assert ("train_step" in vars(runner.model)) == is_replaced
    hook.after_train(runner)
    assert "train_step" not in vars(runner.model)


@pytest.mark.parametrize(
    "loop_class, checkpoint_hook, expected_iterations",
    [
        (EpochBasedTrainLoop, CheckpointHook(interval=1), [5, 10]),
        (EpochBasedTrainLoop, CheckpointHook(interval=3, by_epoch=False), [3, 5, 6, 9, 10]),
        (IterBasedTrainLoop, CheckpointHook(interval=7, by_epoch=False), [4, 5, 7, 8, 10]),
    ],
)
def test_step_waits_for_its_losses_before_a_checkpoint_or_a_validation(
    loop_class, checkpoint_hook, expected_iterations
):
    loop = Mock(loop_class, dataloader=range(5), val_interval=4)
    runner = build_runner(StockStepModel(), train_loop=loop, hooks=[checkpoint_hook], max_iters=10)
    hook = TrainStepHook()
    hook.before_train(runner)
    waiting_iterations = []
    for iteration in range(10):
        runner.iter = iteration
        hook.before_train_iter(runner, batch_idx=iteration % 5)
        if hook.train_step.waits_for_losses:
            waiting_iterations.append(iteration + 1)
    assert waiting_iterations == expected_iterations


@pytest.mark.parametrize("asynchronous", [False, True])
def test_step_is_opt_in_on_an_accelerator(asynchronous):
    runner = build_runner(StockStepModel())
    runner.model.weight = torch.nn.Parameter(torch.zeros(1, device="meta"))
    TrainStepHook(asynchronous=asynchronous).before_train(runner)
    assert ("train_step" in vars(runner.model)) == asynchronous
