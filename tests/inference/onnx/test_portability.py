import cv2
import numpy as np
import onnx
import openvino
import pytest
import torch
import torch.nn.functional as F
from torch import nn

from mmseg_polyp.checkpoint.preprocessing import GeometricOperation
from mmseg_polyp.inference.onnx.export import EndToEndNetwork
from mmseg_polyp.inference.onnx.portability import replace_unportable_nodes
from mmseg_polyp.inference.onnx.tracing import trace_module
from mmseg_polyp.utils.resizing import resize_image, resize_image_fast

SIZE = (40, 32)
# Upsampling, and downsampling with zero to three halvings.
FRAME_SHAPES = [(20, 27), (50, 71), (75, 99), (150, 333), (300, 401)]


class ResizesAndActivations(nn.Module):
    """Both antialiased resizes as an export contains them, and two activations."""

    def forward(self, frame):
        smooth, quick = (
            EndToEndNetwork(None, [GeometricOperation(mode, SIZE)])._preprocess_frame(frame)
            for mode in ("smooth", "quick")
        )
        return [torch.cat([smooth, quick, F.hardsigmoid(smooth - 128), F.gelu(smooth - 128)])]


@pytest.fixture(scope="module")
def graph_path(tmp_path_factory):
    frame = torch.zeros(433, 501, 3, dtype=torch.uint8)
    frame_axes = dict.fromkeys((0, 1), torch.export.Dim.DYNAMIC)
    model = trace_module(ResizesAndActivations(), (frame,), (), "frame", ["output"], (frame_axes,))
    replace_unportable_nodes(model.graph)
    path = tmp_path_factory.mktemp("portability") / "graph.onnx"
    onnx.save(model, path)
    return str(path)


def load_in_onnxruntime(path):
    session = pytest.importorskip("onnxruntime").InferenceSession(path)
    return lambda frame: session.run(None, {"frame": frame})[0]


def load_in_openvino(path):
    model = openvino.Core().compile_model(path, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    return lambda frame: model(frame)[0]


def load_in_opencv(path):
    network = cv2.dnn.readNetFromONNX(path)

    def run_network(frame):
        network.setInput(frame)
        return network.forward()

    return run_network


@pytest.mark.parametrize("load_graph", [load_in_onnxruntime, load_in_openvino, load_in_opencv])
def test_one_graph_reproduces_predict_pixels_at_any_frame_size(graph_path, load_graph):
    run_graph = load_graph(graph_path)
    for shape in FRAME_SHAPES:
        frame = np.random.default_rng(0).integers(256, size=(*shape, 3), dtype=np.uint8)
        smooth, quick, hard_sigmoid, gelu = run_graph(frame).transpose(0, 2, 3, 1)
        for actual, resize in ((smooth, resize_image), (quick, resize_image_fast)):
            differences = np.abs(actual - resize(frame, SIZE))
            assert differences.max() <= 1
            assert differences.mean() < 0.005
        centered = torch.tensor(smooth - 128)
        np.testing.assert_allclose(hard_sigmoid, F.hardsigmoid(centered), atol=1e-5)
        np.testing.assert_allclose(gelu, F.gelu(centered), atol=1e-4)
