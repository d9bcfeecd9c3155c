"""A weight initializer that loads every pretrained tensor of a backbone or raises an error."""

from collections.abc import Mapping

import torch
from mmengine.registry import WEIGHT_INITIALIZERS
from torch import Tensor, nn

from mmseg_polyp.errors import CheckpointError

MAX_REASON_LENGTH = 200


@WEIGHT_INITIALIZERS.register_module()
class BackboneWeights:
    """A strict alternative to mmengine's ``Pretrained``, which only warns about missing keys.

    Args:
        checkpoint: A URL or a file path. For ``TimmEncoder`` and ``TransformersEncoder``, a local
            path or a Hugging Face Hub name.
    """

    def __init__(self, checkpoint: str):
        self.checkpoint = checkpoint

    def __call__(self, backbone: nn.Module) -> None:
        """Load the weights into ``backbone``, or raise ``CheckpointError``."""
        # mmengine initializes a module's children afterwards, which would overwrite the weights.
        for child in backbone.children():
            if hasattr(child, "init_weights"):
                child.is_init = True  # type: ignore[assignment]
        # A PretrainedEncoder reads the checkpoint formats of its own library.
        load_weights = getattr(backbone, "load_pretrained_weights", _load_state_dict)
        try:
            result = backbone.load_state_dict(load_weights(self.checkpoint), strict=False)
            missing_keys = [
                key for key in result.missing_keys if not key.endswith("num_batches_tracked")
            ]
            if missing_keys:
                raise ValueError(
                    f"{len(missing_keys)} tensors are missing, such as {missing_keys[0]}"
                )
        # Hubs, HTTP clients and file formats each raise their own exception types.
        except Exception as error:
            reason = " ".join(str(error).split())[:MAX_REASON_LENGTH]
            raise CheckpointError(
                f"cannot load the backbone weights {self.checkpoint} ({reason}). Set the config "
                "option model.backbone.init_cfg.checkpoint=FILE to use a local copy, or "
                "model.backbone.init_cfg=None to train from scratch"
            ) from error


def _load_state_dict(checkpoint: str) -> Mapping[str, Tensor]:
    if checkpoint.startswith(("https://", "http://")):
        content = torch.hub.load_state_dict_from_url(
            checkpoint, map_location="cpu", weights_only=True
        )
    else:
        content = torch.load(checkpoint, map_location="cpu", weights_only=True)
    return content.get("state_dict", content)
