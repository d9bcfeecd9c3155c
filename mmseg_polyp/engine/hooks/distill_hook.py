"""Loading of the teacher of a ``DistillEncoderDecoder``."""

import torch
from mmengine.hooks import Hook
from mmengine.runner import Runner
from mmseg.registry import HOOKS

from mmseg_polyp.checkpoint.constants import METADATA_KEY
from mmseg_polyp.checkpoint.model_file import ModelFile, require_deployable
from mmseg_polyp.checkpoint.preprocessing import Preprocessor
from mmseg_polyp.checkpoint.provenance import Provenance
from mmseg_polyp.engine.runner_utils import unwrap_segmentor
from mmseg_polyp.errors import CheckpointError, ConfigError
from mmseg_polyp.models.segmentors.distill_encoder_decoder import DistillEncoderDecoder, Teacher
from mmseg_polyp.utils.hashing import hash_weights

TEACHER_HASH_KEY = "teacher_hash"


@HOOKS.register_module()
class DistillHook(Hook):
    """Load ``model.teacher`` for training. Testing and prediction never open the teacher.

    The student's checkpoints list the teacher's training images along with its own, since its
    weights depend on both. The hook has no effect on a model without a teacher.
    """

    # After ModelInfoHook, which has the same priority and is registered first.
    priority = "LOWEST"

    def __init__(self) -> None:
        self._teacher_provenance: Provenance | None = None
        self._teacher_hash: str | None = None

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        """Read the hash of the teacher that ``checkpoint`` was trained with."""
        self._teacher_hash = checkpoint.get("meta", {}).get(TEACHER_HASH_KEY)

    def before_train(self, runner: Runner) -> None:
        """Load the teacher onto the student's device."""
        student = unwrap_segmentor(runner)
        if not isinstance(student, DistillEncoderDecoder) or not student.teacher_source:
            return
        model_file = ModelFile.load(student.teacher_source)
        teacher_hash = hash_weights(model_file.segmentor.state_dict())
        if runner.iter > 0 and self._teacher_hash not in (None, teacher_hash):
            raise CheckpointError(
                f"cannot resume: the weights of the teacher {student.teacher_source} have changed"
            )
        self._teacher_hash = teacher_hash
        metadata = model_file.metadata
        require_deployable(metadata)
        if isinstance(model_file.segmentor.decode_head, torch.nn.ModuleList):
            raise ConfigError(f"the teacher {student.teacher_source} is a cascade of heads")
        segmentor = model_file.segmentor.to(next(student.parameters()).device)
        if metadata.channels_last:
            segmentor.to(memory_format=torch.channels_last)
        size = Preprocessor(metadata.pipeline).fixed_size if metadata.pipeline else None
        student.teacher = Teacher(segmentor, (size[1], size[0]) if size else None)
        self._teacher_provenance = metadata.provenance

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        """Add the teacher's hash and its training images to ``checkpoint``."""
        if self._teacher_provenance and METADATA_KEY in checkpoint["meta"]:
            checkpoint["meta"][TEACHER_HASH_KEY] = self._teacher_hash
            provenance = Provenance.from_checkpoint(checkpoint)
            provenance = provenance.inherit_from(self._teacher_provenance, resumed=False)
            checkpoint["meta"][METADATA_KEY]["origin"] = provenance.to_dict()
