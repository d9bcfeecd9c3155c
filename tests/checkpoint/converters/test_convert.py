"""Converting training checkpoints. test_conformance.py covers the authors' checkpoints."""

from pathlib import Path

from helpers import generate_frames, run_command

from mmseg_polyp import PolypInferencer
from mmseg_polyp.checkpoint import Provenance, read_checkpoint


def test_convert_removes_training_state_and_paths(cma_work_dir):
    assert run_command("convert", cma_work_dir, "model.pth") == 0
    assert read_checkpoint("model.pth").keys() == {"meta", "state_dict"}
    assert str(cma_work_dir.parent).encode() not in Path("model.pth").read_bytes()


def test_converted_model_gives_identical_logits(cma_work_dir):
    assert run_command("convert", cma_work_dir, "model.pth") == 0
    [frame] = generate_frames(1)
    expected = PolypInferencer(cma_work_dir)(frame).logits
    assert PolypInferencer("model.pth")(frame).logits.equal(expected)


def test_convert_with_config_keeps_provenance(cma_work_dir):
    assert run_command("convert", cma_work_dir, "model.pth", "--config", "demo_cma") == 0
    expected = Provenance.from_checkpoint(read_checkpoint(cma_work_dir)).to_dict()
    assert expected["recipe"]
    assert Provenance.from_checkpoint(read_checkpoint("model.pth")).to_dict() == expected
