"""Self-contained model files: weights, and metadata that is data and never code."""

import io
import os
from dataclasses import dataclass
from pathlib import Path

import torch
from mmengine import Config, ConfigDict
from mmengine.model import revert_sync_batchnorm
from mmengine.registry import DefaultScope
from mmseg.models import EncoderDecoder
from mmseg.registry import MODELS

from mmseg_polyp.datasets import PolypDataset
from mmseg_polyp.errors import CheckpointError, ConfigError, PolypError
from mmseg_polyp.fileio.outputs import write_atomically

from .allowlist import guard_imports, require_allowlisted
from .constants import METADATA_KEY
from .loading import load_weights, read_checkpoint
from .metadata import ModelMetadata
from .preprocessing import Preprocessor


@dataclass
class ModelFile:
    """A segmentor in evaluation mode, with the metadata that it was built from.

    Example:
        >>> model = ModelFile.load("polyp-realtime")
        >>> model.save(Path("copy.pth"), half=True)
    """

    segmentor: EncoderDecoder
    metadata: ModelMetadata

    @classmethod
    def from_config(cls, cfg: Config) -> ModelFile:
        """Build the model of ``cfg``, with random weights."""
        metadata = ModelMetadata.from_config(cfg)
        return cls(_build_segmentor(metadata.model), metadata)

    @classmethod
    def load(cls, source: str | os.PathLike) -> ModelFile:
        """Load a model file or a training checkpoint, as :func:`get_model_path` resolves it."""
        return cls.from_checkpoint(read_checkpoint(source), source)

    @classmethod
    def from_checkpoint(cls, checkpoint: dict, source: str | os.PathLike) -> ModelFile:
        """Build the model that ``checkpoint`` describes. ``source`` names it in errors."""
        if METADATA_KEY not in checkpoint["meta"]:
            raise CheckpointError(
                f"{source} has no model metadata. Run mmseg-polyp convert on it first, with its "
                "config unless it is one of the authors' checkpoints"
            )
        try:
            metadata = ModelMetadata.from_dict(checkpoint["meta"][METADATA_KEY])
            with guard_imports(metadata.model):
                segmentor = _build_segmentor(metadata.model)
        # The metadata is untrusted, and constructors reject it with any exception type.
        except Exception as error:
            raise CheckpointError(f"refusing {source}: {error}") from error
        load_weights(segmentor, checkpoint["state_dict"], source)
        return cls(segmentor, metadata)

    def save(self, path: Path, half: bool = False) -> None:
        """Write a model file, which mmseg also reads as a checkpoint.

        Args:
            path: The output file. It is replaced atomically.
            half: Store the weights of convolutions and linear layers in float16.
        """
        meta = {METADATA_KEY: self.metadata.to_dict(), "dataset_meta": PolypDataset.METAINFO}
        weights = self.segmentor.state_dict()
        for key, tensor in weights.items():
            if half and tensor.is_floating_point() and tensor.ndim > 1:
                weights[key] = tensor.half()
        write_checkpoint(path, meta, weights)


def write_checkpoint(path: Path, meta: dict, weights: dict[str, torch.Tensor]) -> None:
    """Write ``meta`` and the state dict ``weights`` atomically, without any conversion."""
    # Serialize in memory, since torch.save does not report a full disk as an OSError.
    buffer = io.BytesIO()
    torch.save(dict(meta=meta, state_dict=weights), buffer)
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(buffer.getbuffer())


def require_two_classes(metadata: ModelMetadata) -> None:
    """Raise :class:`ConfigError` if the model's output is not a binary mask."""
    num_classes = metadata.head_config.get("num_classes", 2)
    if num_classes > 2:
        raise ConfigError(
            f"this model has {num_classes} classes, and a polyp mask has two: background and "
            "polyp. Train with num_classes=2, or use mmseg's own IoUMetric and inferencer"
        )


def require_deployable(metadata: ModelMetadata) -> None:
    """Raise :class:`ConfigError` unless inference can reproduce the model's input and output."""
    require_two_classes(metadata)
    preprocessor_type = (metadata.model.get("data_preprocessor") or {}).get("type")
    if preprocessor_type != "SegDataPreProcessor":
        raise ConfigError(
            f"model.data_preprocessor is {preprocessor_type}, and inference supports only "
            "SegDataPreProcessor"
        )


def find_deployment_limitation(metadata: ModelMetadata) -> str | None:
    """Describe why ``predict`` or ``export`` will reject a model, or return None."""
    try:
        require_deployable(metadata)
        require_allowlisted(metadata.model)
        preprocessor = Preprocessor(metadata.pipeline)
    except (PolypError, ValueError) as error:
        return f"predict and export will refuse this model: {error}"
    try:
        preprocessor.get_geometry(preprocessor.fixed_size or (64, 64))
    except (PolypError, ValueError) as error:
        return f"export will refuse this model: {error}"
    return None


def _build_segmentor(model_config: dict) -> EncoderDecoder:
    with DefaultScope.overwrite_default_scope("mmseg"):
        segmentor = revert_sync_batchnorm(MODELS.build(ConfigDict(model_config)))
    return segmentor.eval().requires_grad_(False)
