"""The CUDA code path without a GPU: fake tensors have a device and a shape, but no values.

An operation that mixes devices fails as it would on a GPU. So does one that reads a value, which
would synchronize the GPU or prevent the capture of a CUDA graph.
"""

from contextlib import contextmanager
from types import SimpleNamespace

import pytest
import torch
from helpers import generate_frames, load_test_config
from mmengine.registry import init_default_scope
from mmseg.registry import DATASETS, MODELS
from torch._subclasses.fake_tensor import DataDependentOutputException, FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from mmseg_polyp import PolypInferencer
from mmseg_polyp.checkpoint.model_file import ModelFile
from mmseg_polyp.config import precision
from mmseg_polyp.datasets import flatten_clips
from mmseg_polyp.engine import DMRHook
from mmseg_polyp.inference.backends import select_runtime
from mmseg_polyp.inference.network import Network

pytestmark = pytest.mark.skipif(not torch.version.cuda, reason="needs a CUDA build of torch")


class CudaOnlyMode(TorchDispatchMode):
    """Count operations, and fail at any CPU tensor with more than one element."""

    operation_count = 0

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **(kwargs or {}))
        for tensor in tree_leaves((args, kwargs, result)):
            if isinstance(tensor, torch.Tensor):
                assert tensor.is_cuda or tensor.is_meta or tensor.numel() <= 1, operation
        self.operation_count += 1
        return result


@contextmanager
def use_fake_cuda(model=None):
    """Enable fake tensors, and replace the tensors of ``model`` with fake CUDA tensors."""
    with FakeTensorMode(allow_non_fake_inputs=True):
        modules = [] if model is None else model.modules()
        for module in modules:
            for name, parameter in list(module.named_parameters(recurse=False)):
                fake_parameter = torch.nn.Parameter(
                    to_fake_cuda(parameter), parameter.requires_grad
                )
                setattr(module, name, fake_parameter)
            for name, buffer in list(module.named_buffers(recurse=False)):
                setattr(module, name, to_fake_cuda(buffer))
        yield


def to_fake_cuda(tensor):
    return torch.empty(tensor.shape, dtype=tensor.dtype, device="cuda:0")


def build_model_and_dataset(config_name, data_root, stage):
    init_default_scope("mmseg")
    cfg = load_test_config(config_name, data_root)
    return MODELS.build(cfg.model), DATASETS.build(cfg[f"{stage}_dataloader"].dataset)


@pytest.fixture
def hopper_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: (9, 0))


@pytest.mark.parametrize("config_name", ["demo_pld", "demo_cma"])
def test_loss_stays_on_the_gpu(config_name, clip_data_root):
    model, dataset = build_model_and_dataset(config_name, clip_data_root, "train")
    batch = model.data_preprocessor(flatten_clips([dataset[0], dataset[1]]), training=True)
    with use_fake_cuda(model), torch.no_grad():
        for data_sample in batch["data_samples"]:
            data_sample.gt_sem_seg.data = to_fake_cuda(data_sample.gt_sem_seg.data)
        with CudaOnlyMode() as mode:
            losses = model.loss(to_fake_cuda(batch["inputs"]), batch["data_samples"])
            loss, _ = model.parse_losses(losses)
    assert loss.is_cuda
    assert mode.operation_count > 100


@pytest.mark.parametrize("config_name, expected_state_count", [("demo_pld", 0), ("demo_cma", 2)])
def test_prediction_with_dmr_hook_stays_on_the_gpu(
    config_name, expected_state_count, clip_data_root
):
    model, dataset = build_model_and_dataset(config_name, clip_data_root, "test")
    hook, runner = DMRHook(), SimpleNamespace(model=model.eval())
    batches = [flatten_clips([dataset[index], dataset[12 + index]]) for index in range(2)]
    with use_fake_cuda(model), torch.no_grad():
        for batch in batches:
            hook.before_test_iter(runner, 0, batch)
            batch["inputs"] = [to_fake_cuda(image) for image in batch["inputs"]]
            with CudaOnlyMode():
                outputs = model.predict(torch.stack(batch["inputs"]).float(), batch["data_samples"])
                hook.after_test_iter(runner, 0, batch, [])
    assert [output.pred_sem_seg.data.is_cuda for output in outputs] == [True, True]
    assert len(hook.video_states) == expected_state_count


@pytest.mark.parametrize("config_name, expected_state_length", [("demo_pld", 0), ("demo_cma", 9)])
def test_streaming_network_stays_on_the_gpu(config_name, expected_state_length):
    model = ModelFile.from_config(load_test_config(config_name))
    with use_fake_cuda(model.segmentor), torch.no_grad():
        network = Network(model)
        with CudaOnlyMode():
            frame = torch.zeros(1, 3, 96, 96, dtype=torch.uint8, device=network.mean.device)
            state = network.create_initial_state(frame)
            for _ in range(2):
                logits, *other_outputs = network(frame, *state)
                state = other_outputs[1:]
    assert logits.is_cuda
    assert len(state) == expected_state_length


def test_cuda_only_mode_detects_a_cpu_tensor():
    with use_fake_cuda(), CudaOnlyMode(), pytest.raises(AssertionError, match="arange"):
        torch.arange(3)


def test_fake_tensors_detect_a_synchronization():
    with use_fake_cuda(), CudaOnlyMode(), pytest.raises(DataDependentOutputException):
        torch.empty(3, device="cuda:0").sum().item()


@pytest.mark.usefixtures("hopper_gpu")
def test_gpu_selects_torch_in_bfloat16():
    with use_fake_cuda():
        runtime = select_runtime("cuda:0", "auto", "auto", prefer_openvino=True)
    assert (runtime.precision, runtime.backend) == ("bf16", "torch")


def test_inferencer_passes_uint8_frames_with_tf32_disabled():
    inferencer = PolypInferencer(ModelFile.from_config(load_test_config("demo_pld")), device="cpu")
    calls = []
    inferencer.network.register_forward_pre_hook(
        lambda _, inputs: calls.append((inputs[0].dtype, torch.backends.cudnn.allow_tf32))
    )
    inferencer(generate_frames(1)[0])
    assert calls == [(torch.uint8, False)]
    assert torch.backends.cudnn.allow_tf32


@pytest.mark.usefixtures("hopper_gpu")
@pytest.mark.parametrize("device, expected_dtype", [("cuda", torch.bfloat16), ("mps", None)])
def test_amp_uses_one_dtype_in_training_and_testing(device, expected_dtype, monkeypatch):
    autocast_dtypes = {}
    monkeypatch.setattr(precision, "get_device", lambda: device)
    monkeypatch.setattr(torch, "set_autocast_dtype", autocast_dtypes.__setitem__)
    cfg, expects_amp = load_test_config("demo_pld"), expected_dtype is not None
    precision.enable_amp_training(cfg)
    assert (cfg.optim_wrapper.type == "BFloat16OptimWrapper") == expects_amp
    assert precision.enable_amp_testing(cfg) == expects_amp
    assert autocast_dtypes.get(device) == expected_dtype
