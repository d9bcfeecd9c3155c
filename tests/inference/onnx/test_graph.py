from pathlib import Path

import numpy as np
import onnx
import pytest
from helpers import CONFORMANCE, REPOSITORY, run_failing_command

from mmseg_polyp import PolypInferencer
from mmseg_polyp.inference.onnx import read_onnx_graph

STORED_DIRECTORY = REPOSITORY / "tests" / "stored"
FRAMES_DIRECTORY = CONFORMANCE / "frames"


def test_stored_onnx_file_gives_stored_logits():
    *_, prediction = PolypInferencer(STORED_DIRECTORY / "model-v2.onnx").predict(FRAMES_DIRECTORY)
    expected = np.load(STORED_DIRECTORY / "model-v2-onnx-logits.npy")
    # The model uses optical flow, which varies slightly with OpenCV's version.
    np.testing.assert_allclose(prediction.logits[0, 0], expected, atol=0.05)


def test_stored_onnx_metadata_matches_its_checkpoint():
    actual = read_onnx_graph(STORED_DIRECTORY / "model-v2.onnx").metadata
    expected = PolypInferencer(STORED_DIRECTORY / "model-v2.pth", device="cpu").metadata
    assert actual.to_json() == expected.to_json()
    assert actual.threshold == 0.4
    assert actual.is_stateful


@pytest.mark.parametrize(
    ("properties", "message"),
    [({}, "no model metadata"), (dict(mmseg_polyp="{}"), "other files")],
    ids=["no_metadata", "external_data"],
)
def test_unsupported_onnx_file_is_rejected(properties, message, capsys):
    weight = onnx.TensorProto(name="w", external_data=[dict(key="location", value="secret")])
    model_proto = onnx.helper.make_model(onnx.helper.make_graph([], "", [], [], [weight]))
    onnx.helper.set_model_props(model_proto, properties)
    Path("a.onnx").write_bytes(model_proto.SerializeToString())
    frame_path = FRAMES_DIRECTORY / "00.png"
    assert message in run_failing_command(capsys, "predict", "a.onnx", frame_path, "--out", "out")
