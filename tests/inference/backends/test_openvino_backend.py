import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import openvino
import pytest
import torch
from onnx import TensorProto, helper, numpy_helper

from mmseg_polyp.inference.backends import OpenVINOBackend
from mmseg_polyp.inference.backends.graph_cache import CacheFile

FRAME = np.random.default_rng(0).integers(256, size=(6, 9, 3), dtype=np.uint8)


def build_upsampling_graph(coordinate_mode="half_pixel"):
    """Return a serialized graph that averages the channels and upsamples to 17 x 31."""
    nodes = [
        helper.make_node("ReduceMean", ["input"], ["gray"], axes=[1]),
        helper.make_node(
            "Resize",
            ["gray", "", "", "size"],
            ["logits"],
            mode="linear",
            coordinate_transformation_mode=coordinate_mode,
        ),
    ]
    inputs = [helper.make_tensor_value_info("input", TensorProto.FLOAT, (1, 3, 6, 9))]
    outputs = [helper.make_tensor_value_info("logits", TensorProto.FLOAT, (1, 1, 17, 31))]
    size = numpy_helper.from_array(np.array([1, 1, 17, 31]), "size")
    graph = helper.make_graph(nodes, "upsampling", inputs, outputs, [size])
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)]).SerializeToString()


@pytest.mark.parametrize("coordinate_mode", ["half_pixel", "align_corners"])
def test_resize_optimization_preserves_coordinate_mode(coordinate_mode):
    gray = torch.tensor(FRAME.mean(2))[None, None]
    expected = torch.nn.functional.interpolate(
        gray, (17, 31), mode="bilinear", align_corners=coordinate_mode == "align_corners"
    )
    actual = OpenVINOBackend(build_upsampling_graph(coordinate_mode), "float32")(FRAME).logits
    assert actual == pytest.approx(expected[0, 0].numpy(), abs=1e-2)


def test_first_calls_are_serialized_to_avoid_deadlock(monkeypatch):
    events = []
    infer = openvino.InferRequest.infer

    def infer_with_delay(*args, **kwargs):
        events.append("begin")
        time.sleep(0.2)
        events.append("end")
        return infer(*args, **kwargs)

    monkeypatch.setattr(openvino.InferRequest, "infer", infer_with_delay)
    backends = [OpenVINOBackend(build_upsampling_graph(), "float32") for _ in range(2)]
    with ThreadPoolExecutor(4) as executor:
        list(executor.map(lambda backend: backend(FRAME, concurrent=True), backends * 2))
    assert events[:2] == ["begin", "end"]


def test_float_frame_is_not_rounded():
    backend = OpenVINOBackend(build_upsampling_graph(), "float32")
    assert backend(FRAME + 0.25).logits == pytest.approx(backend(FRAME).logits + 0.25, abs=1e-3)


def test_compiled_model_is_cached_for_each_graph(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    graphs = [build_upsampling_graph(mode) for mode in ("half_pixel", "align_corners")]
    expected = [OpenVINOBackend(graph, "float32")(FRAME).logits for graph in graphs]
    assert not np.array_equal(*expected)
    monkeypatch.setattr(openvino.Core, "compile_model", lambda *_: pytest.fail("compiled again"))
    actual = [OpenVINOBackend(graph, "float32")(FRAME).logits for graph in graphs]
    np.testing.assert_array_equal(actual, expected)


def test_cached_model_that_cannot_be_imported_is_compiled_again(monkeypatch):
    expected = OpenVINOBackend(build_upsampling_graph(), "float32")(FRAME).logits
    monkeypatch.setattr(CacheFile, "read_payload", lambda _: bytes(1000))
    actual = OpenVINOBackend(build_upsampling_graph(), "float32")(FRAME).logits
    np.testing.assert_array_equal(actual, expected)
