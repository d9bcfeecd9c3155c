"""Loading a checkpoint executes none of its code."""

from collections import deque
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import CONFORMANCE, REPOSITORY, run_command, run_failing_command
from mmengine import ConfigDict
from mmengine.logging import HistoryBuffer

from mmseg_polyp import PolypInferencer
from mmseg_polyp.checkpoint import read_checkpoint
from mmseg_polyp.errors import CheckpointError

STORED_MODEL_PATH = REPOSITORY / "tests" / "stored" / "model-v1.pth"
FRAME_PATH = CONFORMANCE / "frames" / "00.png"


class PicklePayload:
    """Creates the file ``executed`` if it is unpickled."""

    def __reduce__(self):
        return Path.touch, (Path("executed"),)


def create_message_hub():
    """Return logs with the objects that mmengine pickles."""
    return dict(
        log_scalars={"loss": HistoryBuffer([1.0], [1])}, runtime_info=dict(best=np.float64(1))
    )


@pytest.mark.parametrize(
    "args",
    [
        ("predict", "bad.pth", FRAME_PATH, "--out", "out"),
        ("convert", "bad.pth", "out.pth"),
        ("export", "bad.pth", "out.onnx"),
        ("benchmark", "bad.pth"),
        ("test", "demo_pld", "bad.pth"),
        ("train", "demo_pld", "--cfg-options", "load_from=bad.pth"),
    ],
    ids=lambda args: args[0],
)
def test_command_rejects_pickled_objects(args, capsys):
    torch.save(dict(state_dict={}, meta=PicklePayload()), "bad.pth")
    assert "refusing bad.pth" in run_failing_command(capsys, *args)
    assert not Path("executed").exists()


def test_stored_config_text_is_never_executed(pld_work_dir, image_data_root, capsys):
    checkpoint = read_checkpoint(pld_work_dir)
    checkpoint["meta"].update(dict.fromkeys(("cfg", "config"), "open('executed', 'w')"))
    torch.save(checkpoint, "bad.pth")
    assert run_command("predict", "bad.pth", FRAME_PATH, "--out", "out") == 0
    assert run_command("test", "demo_pld", "bad.pth", "--data-root", image_data_root) == 0
    resume_args = "--resume", "--cfg-options", "load_from=bad.pth"
    assert "bad.pth" in run_failing_command(
        capsys, "train", "demo_pld", "--data-root", image_data_root, *resume_args
    )
    assert not Path("executed").exists()


def test_truncated_checkpoint_is_reported_as_damaged(capsys):
    Path("truncated.pth").write_bytes(STORED_MODEL_PATH.read_bytes()[:5000])
    error = run_failing_command(capsys, "predict", "truncated.pth", FRAME_PATH, "--out", "out")
    assert "truncated.pth is damaged" in error


def test_newer_format_version_is_rejected(capsys):
    checkpoint = read_checkpoint(STORED_MODEL_PATH)
    checkpoint["meta"]["mmseg_polyp"]["format_version"] = 99
    torch.save(checkpoint, "newer.pth")
    error = run_failing_command(capsys, "predict", "newer.pth", FRAME_PATH, "--out", "out")
    assert "format version 99: upgrade" in error


def test_weights_load_from_checkpoint_with_mmengine_logs(pld_work_dir, image_data_root):
    weights = read_checkpoint(pld_work_dir)["state_dict"]
    meta = dict(cfg=ConfigDict(a=1))
    torch.save(dict(state_dict=weights, message_hub=create_message_hub(), meta=meta), "stock.pth")
    assert run_command("test", "demo_pld", "stock.pth", "--data-root", image_data_root) == 0
    assert run_command("convert", "stock.pth", "model.pth", "--config", "demo_pld") == 0
    expected = PolypInferencer(pld_work_dir)(FRAME_PATH).logits
    assert PolypInferencer("model.pth")(FRAME_PATH).logits.equal(expected)


def test_pickled_object_beside_mmengine_logs_is_rejected():
    meta = deque([PicklePayload()])
    torch.save(dict(state_dict={}, message_hub=create_message_hub(), meta=meta), "bad.pth")
    with pytest.raises(CheckpointError, match="refusing"):
        read_checkpoint("bad.pth")
    assert not Path("executed").exists()
