import json
from pathlib import Path
from types import SimpleNamespace

import pytest
from helpers import generate_sample, load_test_config, save_image, train_briefly
from mmseg.registry import MODELS

from mmseg_polyp.checkpoint import ModelFile, Provenance, read_checkpoint
from mmseg_polyp.engine import DistillHook
from mmseg_polyp.errors import CheckpointError

FRAME_COUNT = 4


@pytest.fixture(scope="module")
def student_work_dir(tmp_path_factory, pld_work_dir):
    """A student that trained on weakly labeled and unlabeled frames alone."""
    directory = tmp_path_factory.mktemp("distillation")
    rows = ["image,mask"]
    for index in range(FRAME_COUNT):
        save_image(directory / f"{index}.png", generate_sample(index)[0])
        rows.append(f"{index}.png,{'polyp' if index % 2 else ''}")
    Path(directory, "manifest.csv").write_text("\n".join(rows))
    model = dict(
        type="DistillEncoderDecoder",
        teacher=str(pld_work_dir),
        student_augments=[dict(type="BatchRandomColor")],
        data_preprocessor=dict(
            type="PolypDataPreProcessor", batch_augments=[dict(type="BatchRandomWarp", degrees=30)]
        ),
    )
    dataloader = dict(dataset=dict(use_unmasked=True))
    return train_briefly(
        "demo_pld", directory, directory / "run", 1, model=model, train_dataloader=dataloader
    )


def test_checkpoint_describes_a_plain_student(student_work_dir, pld_work_dir):
    student, teacher = ModelFile.load(student_work_dir), ModelFile.load(pld_work_dir)
    assert student.metadata.get_settings() == teacher.metadata.get_settings()


def test_checkpoint_lists_the_training_images_of_student_and_teacher(
    student_work_dir, pld_work_dir
):
    student_hashes, teacher_hashes = (
        Provenance.from_checkpoint(read_checkpoint(work_dir)).get_known_hashes()
        for work_dir in (student_work_dir, pld_work_dir)
    )
    assert teacher_hashes < student_hashes
    assert len(student_hashes - teacher_hashes) == FRAME_COUNT


def test_weak_labels_and_teacher_contribute_to_the_loss(student_work_dir):
    curves = Path(student_work_dir, "curves.jsonl").read_text()
    _, losses = json.loads(curves.splitlines()[-1])
    assert losses["distill.loss_presence"] > 0
    assert losses["distill.loss_logits"] > 0
    assert losses["decode.loss_bce"] == 0


def resume_with_teacher(work_dir, teacher):
    model_config = load_test_config("demo_pld").model
    model_config.update(type="DistillEncoderDecoder", teacher=str(teacher), _scope_="mmseg")
    runner = SimpleNamespace(model=MODELS.build(model_config), iter=1)
    hook = DistillHook()
    hook.after_load_checkpoint(runner, read_checkpoint(work_dir))
    hook.before_train(runner)
    return runner.model


def test_resume_loads_the_same_teacher(student_work_dir, pld_work_dir):
    assert resume_with_teacher(student_work_dir, pld_work_dir).teacher.input_size == (96, 96)


def test_resume_rejects_a_changed_teacher(student_work_dir):
    with pytest.raises(CheckpointError, match=r"teacher .* have changed"):
        resume_with_teacher(student_work_dir, teacher=student_work_dir)
