"""``TrainStep`` against mmengine's ``train_step``.

On a CPU, ``RerunRecorder`` replaces the CUDA graph. The ``gpu`` variants capture a real one.
"""

import random

import numpy as np
import pytest
import torch
from helpers import assert_equal_weights, interrupt_training, load_test_config
from mmengine.model import MMDistributedDataParallel
from mmengine.optim import AmpOptimWrapper, OptimWrapper
from torch.utils._pytree import tree_leaves

from mmseg_polyp.apis import train_model
from mmseg_polyp.engine import BFloat16OptimWrapper, TrainStepHook
from mmseg_polyp.engine.train_step import CudaGraphRecorder, GraphCache, TrainStep
from mmseg_polyp.engine.train_step.captured_pass import CapturedPass
from mmseg_polyp.engine.train_step.graph_recorder import reject_synchronization
from mmseg_polyp.utils.devices import disable_tf32

CUDA = pytest.param("cuda:0", marks=pytest.mark.gpu)
ALL_DEVICES = pytest.mark.parametrize("device", ["cpu", CUDA])
CUDA_ONLY = pytest.mark.parametrize("device", [CUDA])
STEP_COUNT = 3


class RerunRecorder:
    """Replays a function by calling it again, and overwrites its first outputs as a graph does."""

    has_free_memory = True

    def record(self, function):
        outputs = function()

        def replay():
            for output, value in zip(tree_leaves(outputs), tree_leaves(function()), strict=True):
                output.copy_(value)

        return replay, outputs

    def has_memory_for_eager_step(self):
        return self.has_free_memory


class Trainer:
    """Trains ``model`` with mmengine's step (``"stock"``), or ours (``"eager"``, ``"graph"``)."""

    def __init__(self, model, mode, device="cpu", wrapper_class=OptimWrapper, **wrapper_options):
        self.model = model.to(device)
        optimizer = torch.optim.SGD(model.parameters(), lr=1e-3, momentum=0.9)
        self.optim_wrapper = wrapper_class(optimizer=optimizer, **wrapper_options)
        self.optim_wrapper.initialize_count_status(model, 0, STEP_COUNT)
        self.step = model.train_step
        self.graph_cache = None
        if mode == "graph":
            recorder = RerunRecorder()
            if device != "cpu":
                recorder = CudaGraphRecorder(torch.device(device))
            self.graph_cache = GraphCache(model, self.optim_wrapper, recorder, max_graphs=2)
        if mode != "stock":
            self.step = TrainStep(model, self.graph_cache)
            self.step.waits_for_losses = True

    def train(self, batches):
        self.logs = []
        with disable_tf32():
            for seed, batch in enumerate(batches):
                for seed_generator in (random.seed, np.random.seed, torch.manual_seed):
                    seed_generator(seed)
                self.logs.append(self.step(batch, self.optim_wrapper))
        return self


@pytest.fixture
def generate_batches(generate_batch):
    """Return a function that generates a batch for each count of stills."""

    def generate(still_counts=(1, 2, 1)):
        return [generate_batch(seed, count) for seed, count in enumerate(still_counts)]

    return generate


def assert_equal_training(actual, expected, gpu_tolerance=1e-3):
    """Compare the weights, the buffers and the losses: bit for bit on a CPU."""
    tolerance = gpu_tolerance if next(actual.model.parameters()).is_cuda else 0
    results = [
        (trainer.model.state_dict(), [log["loss"].item() for log in trainer.logs])
        for trainer in (actual, expected)
    ]
    torch.testing.assert_close(*results, atol=tolerance, rtol=tolerance)


@ALL_DEVICES
@pytest.mark.parametrize("model_name", ["pld", "cma", "augmented", "stock"])
def test_graphed_and_eager_steps_train_like_mmengine(
    model_name, device, build_segmentor, generate_batches
):
    stock, eager, graphed = (
        Trainer(build_segmentor(model_name), mode, device).train(generate_batches())
        for mode in ("stock", "eager", "graph")
    )
    assert len(graphed.graph_cache.passes) == 2
    assert_equal_training(eager, stock)
    assert_equal_training(graphed, stock)
    for name, value in stock.logs[0].items():
        assert graphed.logs[0][name].item() == pytest.approx(value.item(), rel=1e-3)


@ALL_DEVICES
def test_graph_supports_accumulation_and_clipping(device, build_segmentor, generate_batches):
    stock, graphed = (
        Trainer(
            build_segmentor("pld"),
            mode,
            device,
            accumulative_counts=2,
            clip_grad=dict(max_norm=0.1),
        ).train(generate_batches())
        for mode in ("stock", "graph")
    )
    assert len(graphed.graph_cache.passes) == 2
    assert_equal_training(graphed, stock)
    assert [log.get("grad_norm", 0) > 0.1 for log in graphed.logs] == [False, True, True]


@CUDA_ONLY
@pytest.mark.parametrize("wrapper_class", [BFloat16OptimWrapper, AmpOptimWrapper])
def test_graph_supports_mixed_precision(wrapper_class, device, build_segmentor, generate_batches):
    stock, graphed = (
        Trainer(build_segmentor("pld"), mode, device, wrapper_class).train(generate_batches())
        for mode in ("stock", "graph")
    )
    assert len(graphed.graph_cache.passes) == 2
    assert_equal_training(graphed, stock, gpu_tolerance=0.02)


@pytest.mark.parametrize(
    "device, backend", [("cpu", "gloo"), pytest.param("cuda:0", "nccl", marks=pytest.mark.gpu)]
)
def test_ddp_reduces_the_replayed_gradients(
    device, backend, build_segmentor, generate_batches, monkeypatch
):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    monkeypatch.setenv("NCCL_SOCKET_IFNAME", "lo")

    def negate_gradients(state, bucket):
        future = torch.futures.Future()
        future.set_result(bucket.buffer().neg_())
        return future

    def train(mode):
        model = MMDistributedDataParallel(
            build_segmentor("pld").to(device), broadcast_buffers=False
        )
        # With one rank, an all-reduce would have no visible effect.
        model.register_comm_hook(None, negate_gradients)
        return Trainer(model, mode, device, accumulative_counts=2).train(generate_batches())

    store = torch.distributed.HashStore()
    torch.distributed.init_process_group(backend, store=store, rank=0, world_size=1)
    try:
        stock, graphed = train("stock"), train("graph")
    finally:
        torch.distributed.destroy_process_group()
    assert len(graphed.graph_cache.passes) == 2
    assert_equal_training(graphed, stock)


@ALL_DEVICES
def test_shapes_beyond_max_graphs_run_eagerly(device, build_segmentor, generate_batches):
    stock, graphed = (
        Trainer(build_segmentor("pld"), mode, device).train(generate_batches((0, 1, 2, 0)))
        for mode in ("stock", "graph")
    )
    assert len(graphed.graph_cache.passes) == 2
    assert_equal_training(graphed, stock)


def test_graphs_are_released_if_an_eager_step_might_not_fit(build_segmentor, generate_batches):
    trainer = Trainer(build_segmentor("pld"), "graph")
    trainer.graph_cache.recorder.has_free_memory = False
    assert trainer.train(generate_batches((0, 1))).graph_cache.passes
    assert not trainer.train(generate_batches((2,))).graph_cache.passes


def test_frozen_parameter_gets_a_new_graph(build_segmentor, generate_batches):
    trainer = Trainer(build_segmentor("pld"), "graph").train(generate_batches((1,)))
    weight = trainer.model.decode_head.conv_seg.weight.requires_grad_(False)
    expected = weight.clone()
    trainer.train(generate_batches((1,)))
    assert len(trainer.graph_cache.passes) == 2
    assert weight.equal(expected)


@pytest.mark.usefixtures("cpu_training")
def test_resumed_graphed_run_trains_like_mmengine(small_data_root, monkeypatch):
    def train(work_dir, hook, **options):
        cfg = load_test_config("demo_pld", small_data_root, work_dir)
        cfg.train_dataloader.dataset.pipeline[0].size = (32, 32)
        cfg.train_cfg.max_epochs = 2
        cfg.default_hooks.update(train_step=hook, curves=None)
        # An epoch has three batches, so its checkpoint holds accumulated gradients.
        cfg.optim_wrapper.update(
            accumulative_counts=2, paramwise_cfg=dict(custom_keys=dict(head=dict(lr_mult=2)))
        )
        return train_model(cfg, **options)

    replay_count = 0
    replay = CapturedPass.replay

    def count_replay(*args):
        nonlocal replay_count
        replay_count += 1
        return replay(*args)

    monkeypatch.setattr(CapturedPass, "replay", count_replay)
    monkeypatch.setattr(TrainStepHook, "build_recorder", lambda hook, runner: RerunRecorder())
    with interrupt_training(iteration=3), pytest.raises(KeyboardInterrupt):
        train("resumed", hook=None)
    resumed_path = train("resumed", dict(type="TrainStepHook"), resume=True, cuda_graph=True)
    assert replay_count == 3
    assert_equal_weights(resumed_path, train("stock", hook=None))


def test_sync_batch_norm_is_not_captured(build_segmentor, generate_batch):
    model = torch.nn.SyncBatchNorm.convert_sync_batchnorm(build_segmentor("pld"))
    assert Trainer(model, "graph").graph_cache.compute_losses(generate_batch(0)) is None


def test_changes_that_a_hook_makes_to_the_batch_are_trained_on(build_segmentor, generate_batch):
    batch = generate_batch(0)
    for sample in batch["data_samples"]:
        sample.gt_sem_seg.data.fill_(255)
    assert Trainer(build_segmentor("pld"), "eager").train([batch]).logs[0]["loss"] == 0


def test_images_of_several_sizes_train_like_mmengine(build_segmentor, generate_batch):
    def train(mode):
        batch = generate_batch(0)
        batch["inputs"][0] = batch["inputs"][0][:, :16]
        sample = batch["data_samples"][0]
        sample.gt_sem_seg = sample.gt_sem_seg[:16, :]
        return Trainer(build_segmentor("pld"), mode).train([batch])

    assert_equal_training(train("graph"), train("stock"))


def test_compiled_modules_train_like_mmengine(build_segmentor, generate_batches):
    compiled_graphs = []

    def record_graph(graph_module, example_inputs):
        compiled_graphs.append(graph_module)
        return graph_module

    stock, graphed = (Trainer(build_segmentor("stock"), mode) for mode in ("stock", "graph"))
    graphed.step = TrainStep(graphed.model, graphed.graph_cache, dict(backend=record_graph))
    assert_equal_training(graphed.train(generate_batches()), stock.train(generate_batches()))
    # The backbone and the head, each compiled once.
    assert (len(compiled_graphs), len(graphed.graph_cache.passes)) == (2, 2)


@CUDA_ONLY
@pytest.mark.parametrize("mode", ["eager", "graph"])
@pytest.mark.parametrize("model_name", ["pld", "cma", "stock"])
def test_step_does_not_synchronize(model_name, mode, device, build_segmentor, generate_batches):
    trainer = Trainer(build_segmentor(model_name), mode, device, clip_grad=dict(max_norm=1))
    previous_log = trainer.train(generate_batches((1, 1))).logs[-1]
    trainer.step.waits_for_losses = False
    with reject_synchronization():
        [log] = trainer.train(generate_batches((1,))).logs
    assert log == previous_log


def scale_by_host_random_number(loss, samples):
    return loss * (1 + np.random.rand())


def scale_by_metainfo(loss, samples):
    return loss * len(samples[0].get("stem", ""))


def read_missing_metainfo(loss, samples):
    return loss * len(samples[0].stem)


def read_loss_on_host(loss, samples):
    return loss / loss.item()


def synchronize_device(loss, samples):
    # The sync debug mode does not detect this call, so the driver aborts the capture itself.
    torch.cuda.synchronize()
    return loss


@pytest.mark.parametrize(
    "modify_loss, device",
    [
        (scale_by_host_random_number, "cpu"),
        (scale_by_metainfo, "cpu"),
        (read_missing_metainfo, "cpu"),
        pytest.param(read_loss_on_host, "cuda:0", marks=pytest.mark.gpu),
        pytest.param(synchronize_device, "cuda:0", marks=pytest.mark.gpu),
    ],
)
def test_failed_capture_leaves_the_state_for_eager_training(
    modify_loss, device, build_segmentor, generate_batches, monkeypatch
):
    messages = []
    monkeypatch.setattr(
        "mmseg_polyp.engine.train_step.graph_cache.print_log",
        lambda message, *_: messages.append(message),
    )

    def train(mode):
        model = build_segmentor("pld")
        compute_losses = model.loss
        model.loss = lambda inputs, samples: {
            name: modify_loss(loss, samples)
            for name, loss in compute_losses(inputs, samples).items()
        }
        trainer = Trainer(model, mode, device)
        # These are the accumulated gradients of a resumed run.
        for parameter in model.parameters():
            parameter.grad = torch.ones_like(parameter)
        return trainer.train(generate_batches((1, 2)))

    assert_equal_training(train("graph"), train("stock"))
    [message] = messages
    assert message.startswith("Training without CUDA graphs")
