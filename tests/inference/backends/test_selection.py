import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
from helpers import generate_frames

from mmseg_polyp import PolypInferencer
from mmseg_polyp.errors import PolypError
from mmseg_polyp.inference import loading
from mmseg_polyp.inference.backends import OPENVINO_MIN_FRAME_COUNT, select_runtime, selection
from mmseg_polyp.inference.onnx import tracing
from mmseg_polyp.utils import devices

PREDICT_WITHOUT_TORCH_SCRIPT = """
import sys
import numpy as np
from mmseg_polyp import PolypInferencer
from mmseg_polyp.inference.backends import dedicate_process

inferencer = PolypInferencer(sys.argv[1], backend="auto", device="cpu", frames=1)
dedicate_process(inferencer.runtime)
stream = inferencer.stream()
predictions = [stream(frame) for frame in np.load("frames.npy")]
np.save("probabilities.npy", [prediction.probability for prediction in predictions])
np.save("references.npy", [prediction.references for prediction in predictions])
assert not {"torch", "mmengine", "mmcv", "mmseg"} & sys.modules.keys()
"""


@pytest.fixture(scope="module")
def openvino_inferencer(cma_work_dir):
    """A video model in OpenVINO. Creating it fills the graph cache."""
    return PolypInferencer(cma_work_dir, backend="openvino")


@pytest.mark.parametrize("work_dir_fixture", ["pld_work_dir", "cma_work_dir"])
@pytest.mark.parametrize(
    ("device", "precision", "backend", "tolerance"),
    [
        ("cpu", "bf16", "torch", 0.01),
        ("cpu", "float32", "openvino", 1e-4),
        ("cpu", "bf16", "openvino", 0.01),
        pytest.param("cuda", "float32", "torch", 1e-3, marks=pytest.mark.gpu),
        pytest.param("cuda", "float32", "cuda-graph", 1e-3, marks=pytest.mark.gpu),
        pytest.param("cuda", "fp16", "torch", 0.01, marks=pytest.mark.gpu),
        pytest.param("cuda", "bf16", "compile", 0.01, marks=pytest.mark.gpu),
    ],
)
def test_runtime_matches_float32_torch_on_interleaved_streams(
    request, monkeypatch, work_dir_fixture, device, precision, backend, tolerance
):
    is_cpu_bf16 = (device, precision) == ("cpu", "bf16")
    if is_cpu_bf16 and not selection.backend_supports_bfloat16("cpu", backend):
        if backend == "openvino":
            pytest.skip("OpenVINO needs bf16 instructions")
        # torch emulates the instructions.
        monkeypatch.setattr(selection, "backend_supports_bfloat16", lambda *_: True)
    work_dir = request.getfixturevalue(work_dir_fixture)
    inferencer = PolypInferencer(work_dir, precision=precision, backend=backend, device=device)
    assert inferencer.runtime.precision == precision
    reference = PolypInferencer(work_dir, device="cpu")
    videos = [generate_frames(10, seed=seed) for seed in (0, 1)]
    stream_pairs = [(inferencer.stream(), reference.stream()) for _ in videos]
    for frames in zip(*videos, strict=True):
        for frame, (stream, reference_stream) in zip(frames, stream_pairs, strict=True):
            difference = stream(frame).probability - reference_stream(frame).probability
            assert np.abs(difference).mean() < tolerance


def test_short_auto_job_gives_identical_output_without_torch(openvino_inferencer, cma_work_dir):
    frames = generate_frames(8, (333, 250))
    np.save("frames.npy", frames)
    subprocess.run([sys.executable, "-c", PREDICT_WITHOUT_TORCH_SCRIPT, cma_work_dir], check=True)
    stream = openvino_inferencer.stream()
    predictions = [stream(frame) for frame in frames]
    probabilities = [prediction.probability for prediction in predictions]
    references = [prediction.references for prediction in predictions]
    np.testing.assert_array_equal(np.load("probabilities.npy"), probabilities)
    np.testing.assert_array_equal(np.load("references.npy"), references)


@pytest.mark.parametrize(
    ("frame_count", "expected"),
    [(OPENVINO_MIN_FRAME_COUNT - 1, False), (OPENVINO_MIN_FRAME_COUNT, True)],
)
def test_model_in_memory_prefers_openvino_for_long_jobs(frame_count, expected):
    assert selection.should_prefer_openvino(is_file=False, frame_count=frame_count) == expected


def test_auto_backend_traces_uncached_file_and_falls_back_if_graph_is_wrong(
    pld_work_dir, monkeypatch, tmp_path, caplog
):
    wrong_graph = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["" : 13]> wrong (float[1, 3, 32, 32] input)'
        "=> (float[1, 1, 32, 32] logits) { logits = ReduceMean <axes = [1]> (input) }"
    )
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(loading, "should_prefer_openvino", selection.should_prefer_openvino)
    monkeypatch.setattr(tracing, "trace_network", lambda *_: wrong_graph)
    with caplog.at_level("INFO", "mmseg_polyp"):
        inferencer = PolypInferencer(pld_work_dir, (32, 32), backend="auto", device="cpu", frames=1)
    assert inferencer.runtime.backend == "torch"
    assert "OpenVINO's logits differ from torch's" in caplog.text
    assert not list(tmp_path.rglob("*.graph"))


def test_default_device_does_not_depend_on_torch_being_imported(monkeypatch):
    monkeypatch.setattr(selection, "GPU_DRIVER_PATHS", ())
    monkeypatch.setattr(devices, "resolve_device", lambda name: torch.device("cuda"))
    assert select_runtime(None, "float32", "auto").device == "cpu"


def test_unsupported_gpu_falls_back_to_cpu_with_warning(monkeypatch, caplog):
    monkeypatch.setattr(selection, "GPU_DRIVER_PATHS", (Path.cwd(),))
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_90"])
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda *_: (6, 1))
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda *_: "GTX 1080")
    runtime = select_runtime(None, "float32", "auto", prefer_openvino=True, prefer_cuda_graph=True)
    assert (runtime.device, runtime.backend) == ("cpu", "openvino")
    assert "CPU" in caplog.text


def test_runtime_description_reports_missing_bf16(monkeypatch):
    monkeypatch.setattr(selection, "backend_supports_bfloat16", lambda *_: False)
    runtime = select_runtime("cpu", "auto", "auto")
    assert str(runtime) == "float32 with torch on cpu (this processor has no bf16 instructions)"


@pytest.mark.parametrize(
    ("precision", "backend", "message"),
    [
        ("int8", "torch", "precision must be .*'int8'"),
        ("float32", "tensorrt", "backend must be .*'tensorrt'"),
        ("fp16", "torch", "fp16 needs a GPU"),
        ("float32", "cuda-graph", "cuda-graph back end needs a GPU"),
    ],
)
def test_invalid_cpu_runtime_is_rejected(precision, backend, message):
    with pytest.raises(PolypError, match=message):
        select_runtime("cpu", precision, backend)
