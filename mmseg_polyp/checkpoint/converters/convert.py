"""Write a model file from a training checkpoint, an mmseg checkpoint or third-party weights."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path

from mmengine import Config
from torch import Tensor

from mmseg_polyp.errors import CheckpointError
from mmseg_polyp.fileio.outputs import require_new_path

from ..constants import METADATA_KEY
from ..loading import find_state_dict_mismatch, load_weights, read_checkpoint
from ..model_file import ModelFile
from ..provenance import Provenance
from .base import BaseConverter
from .cmsa_net import CMSANetConverter
from .ssformer import SSFormerConverter

CONVERTERS = (SSFormerConverter(), CMSANetConverter())


def convert_checkpoint(
    source: str | os.PathLike,
    output_path: Path,
    load_config: Callable[[str], Config],
    config: str = "",
    half: bool = False,
) -> str:
    """Convert a checkpoint to a model file.

    Args:
        source: The checkpoint, as :func:`get_model_path` resolves it.
        output_path: The model file to write. It must not exist.
        load_config: Loads a config from its name or path.
        config: The config that describes the model. It replaces the checkpoint's metadata.
        half: Store the weights in float16.

    Returns:
        A description of the type of checkpoint that was detected.
    """
    require_new_path(output_path)
    checkpoint = read_checkpoint(source)
    if config:
        model = ModelFile.from_config(load_config(config))
        stored_provenance = Provenance.from_checkpoint(checkpoint)
        model.metadata.provenance = model.metadata.provenance.merge(stored_provenance)
        load_weights(model.segmentor, checkpoint["state_dict"], source)
        description = f"a checkpoint of {config}"
    elif METADATA_KEY in checkpoint["meta"]:
        model = ModelFile.from_checkpoint(checkpoint, source)
        description = "an mmseg_polyp checkpoint"
    else:
        converter, config_name = _detect_converter(checkpoint["state_dict"], source)
        cfg = load_config(config_name)
        converter.update_config(cfg)
        model = ModelFile.from_config(cfg)
        weights = {
            key: tensor
            for key, tensor in checkpoint["state_dict"].items()
            if not key.startswith(converter.unused_prefixes)
        }
        views = converter.create_views(model.segmentor.state_dict())
        mismatch = find_state_dict_mismatch(views, weights)
        if mismatch:
            raise CheckpointError(f"{source} looks like {config_name}, but {mismatch}")
        # The views share memory with the model's tensors, so copying into them loads it.
        for key, view in views.items():
            view.copy_(converter.convert_tensor(key, weights[key]))
        description = f"the authors' weights for {config_name}"
    model.save(output_path, half)
    return description


def _detect_converter(
    weights: Mapping[str, Tensor], source: str | os.PathLike
) -> tuple[BaseConverter, str]:
    """Return the converter that recognizes ``weights``, and the name of their config."""
    for converter in CONVERTERS:
        config_name = converter.detect_config_name(weights)
        if config_name:
            return converter, config_name
    raise CheckpointError(
        f"{source} is neither SSFormer nor CMSA-Net, and has no model metadata: specify its config"
    )
