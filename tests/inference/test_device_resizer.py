from contextlib import nullcontext

import numpy as np
import pytest
import torch
from helpers import build_random_model, generate_frames
from torch._subclasses import FakeTensorMode
from torch.overrides import TorchFunctionMode

from mmseg_polyp import PolypInferencer
from mmseg_polyp.checkpoint.preprocessing import GeometricOperation
from mmseg_polyp.errors import ConfigError
from mmseg_polyp.inference import loading
from mmseg_polyp.inference.device_resizer import DeviceResizer
from mmseg_polyp.inference.network import Network
from mmseg_polyp.utils.resizing import convert_to_batch

FRAME_SIZE = (333, 250)


class HostTensorRecorder(TorchFunctionMode):
    """Records the shape of every CPU tensor that is passed to a torch function."""

    def __init__(self):
        super().__init__()
        self.shapes = set()

    def __torch_function__(self, function, types, args=(), kwargs=None):
        tensors = [arg for arg in args if isinstance(arg, torch.Tensor)]
        with torch._C.DisableTorchFunction():
            self.shapes.update(tuple(tensor.shape) for tensor in tensors if tensor.is_cpu)
        return function(*args, **(kwargs or {}))


@pytest.mark.parametrize("view", ["full", (21, 10, 290, 230)], ids=["full", "cropped"])
@pytest.mark.parametrize(
    ("device", "backend"),
    [
        ("cpu", "torch"),
        pytest.param("cuda", "torch", marks=pytest.mark.gpu),
        pytest.param("cuda", "cuda-graph", marks=pytest.mark.gpu),
    ],
)
def test_stream_matches_cpu_resizing(device, backend, view):
    model = build_random_model()
    frames = generate_frames(4, FRAME_SIZE)
    options = dict(device=device, backend=backend, view=view)
    # The median of a random model's output gives a mask with long contours.
    probability = PolypInferencer(model, device="cpu", view="full")(frames[0]).probability
    options["threshold"] = float(np.median(probability))
    host_stream = PolypInferencer(model, resize_on_device=False, **options).stream()
    device_stream = PolypInferencer(model, resize_on_device=True, **options).stream()
    assert torch.is_tensor(device_stream.inferencer.preprocess_image(frames[0]))
    for index, frame in enumerate(frames):
        expected, actual = host_stream(frame), device_stream(frame)
        assert index > 0 or 0.1 < expected.mask.mean() < 0.9
        assert (actual.mask != expected.mask).mean() < 1e-3
        # The CPU has not upsampled the logits.
        assert "view_logits" not in vars(actual.segmentation)
        assert actual.references == expected.references
        torch.testing.assert_close(actual.logits, expected.logits, atol=1e-3, rtol=0)


@pytest.mark.parametrize("align_corners", [False, True])
def test_mask_follows_align_corners(align_corners):
    logits = np.array([[0, 1]], np.float32)
    mask = DeviceResizer("cpu", align_corners).upsample_mask(logits, (8, 1), logit_threshold=0.1)
    assert mask.sum() == (7 if align_corners else 6)


@pytest.mark.parametrize("mode", ["smooth", "quick"])
def test_frame_stays_on_device_between_uploads(mode, monkeypatch):
    """A fake tensor raises if its value is read, or if it is combined with a CPU tensor."""
    # The meta device has no autocast.
    monkeypatch.setattr(Network, "_create_autocast", lambda *_: nullcontext())
    network = Network(build_random_model()).to("meta")
    resizer = DeviceResizer("meta", align_corners=False)
    image, logits = np.zeros((250, 333, 3), np.uint8), np.zeros((64, 96), np.float32)
    with FakeTensorMode(allow_non_fake_inputs=True), HostTensorRecorder() as recorder:
        frame = convert_to_batch(resizer.resize_image(image, GeometricOperation(mode, (96, 64))))
        outputs = network(frame, *network.create_initial_state(frame))
        mask = resizer.compute_mask(logits, FRAME_SIZE, logit_threshold=0)
    assert recorder.shapes == {image.shape, logits.shape}
    assert (frame.shape, frame.dtype) == ((1, 3, 64, 96), torch.uint8)
    assert (mask.shape, mask.dtype) == ((250, 333), torch.bool)
    assert {tensor.device.type for tensor in (*outputs, mask)} == {"meta"}


def test_gpu_default_does_not_apply_to_cpu(monkeypatch):
    monkeypatch.setattr(loading, "RESIZE_ON_GPU_BY_DEFAULT", True)
    assert not PolypInferencer(build_random_model(), device="cpu").resize_on_device


def test_openvino_rejects_resize_on_device():
    with pytest.raises(ConfigError, match="resize_on_device=True needs a torch back end"):
        PolypInferencer(build_random_model(), backend="openvino", resize_on_device=True)
