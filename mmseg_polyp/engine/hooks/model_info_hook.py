"""Self-describing checkpoints that hold no code and resume exactly."""

from contextlib import suppress
from pathlib import Path

import torch
from mmengine.hooks import Hook
from mmengine.optim import OptimWrapper
from mmengine.runner import Runner
from mmseg.registry import HOOKS

from mmseg_polyp.checkpoint.config_utils import to_builtin
from mmseg_polyp.checkpoint.constants import METADATA_KEY
from mmseg_polyp.checkpoint.metadata import ModelMetadata
from mmseg_polyp.checkpoint.migrations import migrate_checkpoint, migrate_optimizer
from mmseg_polyp.checkpoint.provenance import Provenance
from mmseg_polyp.data_index.records import FrameRecord
from mmseg_polyp.data_index.selection import FrameSelection
from mmseg_polyp.data_index.validation import hash_frames
from mmseg_polyp.datasets.wrappers import is_polyp_dataset, iter_leaf_datasets
from mmseg_polyp.engine.runner_utils import unwrap_segmentor
from mmseg_polyp.errors import PolypError
from mmseg_polyp.evaluation.metrics.polyp_metric import PolypMetric
from mmseg_polyp.fileio.images import read_image_header
from mmseg_polyp.models.segmentors import validate_tta_model
from mmseg_polyp.utils.hashing import hash_values


@HOOKS.register_module()
class ModelInfoHook(Hook):
    """Store the model's metadata in checkpoints, and apply the metadata of loaded checkpoints.

    The hook also reduces a checkpoint to tensors and built-in types, which
    ``torch.load(weights_only=True)`` accepts, and stores any accumulated gradients.

    Attributes:
        provenance: The provenance to store. ``train_model`` sets it. Under any other script, such
            as mmseg's ``train.py``, the hook derives it from the runner's config.
    """

    priority = "LOWEST"

    def __init__(self) -> None:
        self.provenance = Provenance()
        self._loaded_provenance: Provenance | None = None
        self._loaded_gradients: dict[str, torch.Tensor] = {}
        self._loaded_normalization: dict[str, list[float]] = {}

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        """Add the metadata and the gradients to ``checkpoint``, and remove pickled objects."""
        metadata = ModelMetadata.from_config(runner.cfg)
        metadata.provenance = metadata.provenance.merge(self.provenance)
        if self._loaded_normalization:
            metadata.model["data_preprocessor"].update(self._loaded_normalization)
        checkpoint["meta"][METADATA_KEY] = metadata.to_dict()
        # With accumulative_counts, a checkpoint may be saved between two optimizer steps.
        checkpoint["gradients"] = {
            name: parameter.grad.cpu()
            for name, parameter in unwrap_segmentor(runner).named_parameters()
            if parameter.grad is not None and parameter.grad.any()
        }
        # The log's history buffers pickle functions, and resuming does not need them.
        message_hub = checkpoint["message_hub"]
        message_hub["resumed_keys"] = dict.fromkeys(message_hub["runtime_info"], True)
        message_hub["log_scalars"] = {}
        for key in ("meta", "message_hub", "optimizer", "param_schedulers"):
            if key in checkpoint:
                checkpoint[key] = to_builtin(checkpoint[key])

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        """Migrate ``checkpoint`` to the current format, and apply its input normalization."""
        migrate_checkpoint(checkpoint)
        if isinstance(runner.optim_wrapper, OptimWrapper):
            migrate_optimizer(checkpoint, unwrap_segmentor(runner), runner.optim_wrapper.optimizer)
        self.load_normalization(runner, checkpoint)
        self._loaded_provenance = Provenance.from_checkpoint(checkpoint)
        self._loaded_gradients = checkpoint.get("gradients", {})
        # mmengine deletes the previous best checkpoint by its stored path. In a copied run, that
        # path is in the original's work_dir.
        runtime_info = checkpoint.get("message_hub", {}).get("runtime_info", {})
        for key, value in runtime_info.items():
            if key.startswith("best_ckpt"):
                runtime_info[key] = str(Path(runner.work_dir, Path(value).name))

    def before_train(self, runner: Runner) -> None:
        """Restore the gradients of a resumed run, and derive the provenance if it is not set."""
        is_resumed = runner.iter > 0
        if is_resumed:
            for name, parameter in unwrap_segmentor(runner).named_parameters():
                if name in self._loaded_gradients:
                    parameter.grad = torch.empty_like(parameter).copy_(self._loaded_gradients[name])
        self._loaded_gradients = {}
        # Only rank 0 saves checkpoints. A runner that was built from objects has no config.
        has_config = isinstance(runner.cfg.get("train_dataloader"), dict)
        if self.provenance.training_config is None and runner.rank == 0 and has_config:
            self.provenance = _derive_provenance(runner)
            if self._loaded_provenance:
                self.provenance = self.provenance.inherit_from(self._loaded_provenance, is_resumed)
            # train_model overwrites a config in work_dir only if these keys identify it as a dump,
            # so it could not otherwise resume this run.
            runner.cfg.setdefault("experiment_name", runner.experiment_name)
            runner.cfg.setdefault("launcher", runner.launcher)
            runner.dump_config()

    def before_test(self, runner: Runner) -> None:
        """Reject a TTA wrapper that would misread the model's logits."""
        scores_logits = any(
            isinstance(metric, PolypMetric) for metric in runner.test_evaluator.metrics
        )
        validate_tta_model(runner.model, scores_logits)

    def load_normalization(self, runner: Runner, checkpoint: dict) -> None:
        """Give the model the input ``mean`` and ``std`` that the weights in ``checkpoint`` need."""
        model_config = checkpoint.get("meta", {}).get(METADATA_KEY, {}).get("model", {})
        stored_options = model_config.get("data_preprocessor") or {}
        data_preprocessor = unwrap_segmentor(runner).data_preprocessor
        for name in ("mean", "std"):
            stored_values = stored_options.get(name)
            if not stored_values or not hasattr(data_preprocessor, name):
                continue
            buffer = getattr(data_preprocessor, name)
            stored_buffer = torch.tensor(stored_values).view_as(buffer).to(buffer)
            if not torch.equal(buffer, stored_buffer):
                runner.logger.info(f"Using the checkpoint's input {name}, {stored_values}")
                buffer.copy_(stored_buffer)
                self._loaded_normalization[name] = stored_values


def _derive_provenance(runner: Runner) -> Provenance:
    """Describe the run from its config. Data is recorded only if every dataset is one of ours."""
    dataset_configs = list(iter_leaf_datasets(runner.cfg.train_dataloader.dataset))
    if not all(is_polyp_dataset(config) for config in dataset_configs):
        return Provenance.from_config(runner.cfg, runner.world_size)
    frames: list[FrameRecord] = []
    for config in dataset_configs:
        frames += FrameSelection.from_options(config).select_frames().frames
    frame_size = None
    with suppress(PolypError):
        frame_size = read_image_header(Path(frames[0].image_path)).size
    frame_hashes = hash_frames(frames)
    return Provenance.from_config(
        runner.cfg,
        runner.world_size,
        data_hash=hash_values([hashes.frame for hashes in frame_hashes]),
        frame_size=frame_size,
        training_image_hashes=sorted({hashes.image for hashes in frame_hashes}),
    )
