"""An mmseg backbone for CvT and PVT v1 from the ``transformers`` library."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from mmseg.registry import MODELS
from timm.layers import resample_abs_pos_embed
from torch import Tensor

from mmseg_polyp.errors import ConfigError, PolypError

from .pretrained_encoder import PretrainedEncoder

MODEL_CLASS_NAMES = {"cvt": "CvtModel", "pvt": "PvtModel"}


@MODELS.register_module()
class TransformersEncoder(PretrainedEncoder):
    """Return selected hidden states of a ``transformers`` network as feature maps.

    Args:
        family: ``"cvt"`` or ``"pvt"``.
        out_indices: The indices of the hidden states to return.
        strides: The stride of each returned hidden state.
        frozen: The name prefixes of the parameters that are not trained.
        init_cfg: Its ``checkpoint`` is a hub name, or a directory that holds a copy.
        **options: Fields of the family's config class. PVT runs only at its ``image_size``.
    """

    def __init__(
        self,
        family: str,
        out_indices: Sequence[int],
        strides: Sequence[int],
        frozen: Sequence[str] = (),
        init_cfg: dict | None = None,
        **options: Any,
    ):
        super().__init__(init_cfg)
        if family not in MODEL_CLASS_NAMES:
            raise ConfigError(
                f"TransformersEncoder: family must be one of {', '.join(MODEL_CLASS_NAMES)}, "
                f"got {family!r}"
            )
        try:
            import transformers
        except ImportError as error:
            raise PolypError(
                f"family={family!r} requires an optional dependency: pip install transformers"
            ) from error
        model_class = getattr(transformers, MODEL_CLASS_NAMES[family])
        # Other fields could name attention kernels to download and run.
        unknown_options = set(options) - set(model_class.config_class().to_diff_dict())
        if unknown_options:
            raise ConfigError(
                f"TransformersEncoder: family={family!r} has no option {min(unknown_options)}"
            )
        # On a CPU, bfloat16 matrix products are twice as fast as fused attention.
        attention = None if torch.cuda.is_available() else "eager"
        self.network = model_class(
            model_class.config_class(**options, attn_implementation=attention)
        )
        self.out_indices = out_indices
        self.strides = strides
        for name, parameter in self.network.named_parameters():
            parameter.requires_grad_(not name.startswith(tuple(frozen)))

    def forward(self, images: Tensor) -> list[Tensor]:
        """Map (B, 3, H, W) images to (B, C_i, H / stride_i, W / stride_i) feature maps."""
        hidden_states = self.network(images, output_hidden_states=True).hidden_states
        feature_maps = []
        for index, stride in zip(self.out_indices, self.strides, strict=True):
            x = hidden_states[index]
            if x.ndim == 3:
                height, width = images.shape[2] // stride, images.shape[3] // stride
                # Drop the class token, which precedes the patch tokens.
                x = x[:, -height * width :].unflatten(1, (height, width)).permute(0, 3, 1, 2)
            feature_maps.append(x)
        return feature_maps

    def load_pretrained_weights(self, checkpoint: str) -> Mapping[str, Tensor]:
        pretrained, loading_info = type(self.network).from_pretrained(
            checkpoint, output_loading_info=True
        )
        weights = {
            key: value
            for key, value in pretrained.state_dict().items()
            if key not in loading_info["missing_keys"]
        }
        for key, target in self.network.state_dict().items():
            if key.endswith("position_embeddings") and weights[key].shape != target.shape:
                grid_size = int(target.shape[1] ** 0.5)
                weights[key] = resample_abs_pos_embed(
                    weights[key],
                    [grid_size, grid_size],
                    num_prefix_tokens=target.shape[1] - grid_size**2,
                )
        return {f"network.{key}": value for key, value in weights.items()}
