"""An mmseg backbone for any timm network that returns feature maps."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import timm
import torch
import torch.nn.functional as F
from mmseg.registry import MODELS
from timm.layers import PatchEmbed
from torch import Tensor, nn

from mmseg_polyp.errors import ConfigError

from .pretrained_encoder import PretrainedEncoder


@MODELS.register_module()
class TimmEncoder(PretrainedEncoder):
    """A timm network as a backbone.

    Unlike mmseg's ``TIMMBackbone``, it downloads nothing to run a trained checkpoint.

    Args:
        name: A timm architecture, such as ``"pvt_v2_b2"``.
        init_cfg: Its ``checkpoint`` is a hub name such as ``"timm/pvt_v2_b2.in1k"``, or a file
            that timm can read, which includes the original PVTv2 and Res2Net releases.
        frozen: The name prefixes of the parameters that are not trained, such as ``"blocks.0."``.
        final_norm: Apply the final normalization layer of a plain transformer to each feature map,
            as DINOv2 expects.
        **options: Arguments of ``timm.create_model``, such as ``out_indices``.
    """

    def __init__(
        self,
        name: str,
        init_cfg: dict | None = None,
        frozen: Sequence[str] = (),
        final_norm: bool = False,
        **options: Any,
    ):
        super().__init__(init_cfg)
        if name not in timm.list_models():
            raise ConfigError(f"TimmEncoder: name must be a timm architecture, got {name!r}")
        self.name = name
        if final_norm:
            # features_only would delete the final normalization layer.
            self.normalized_block_indices = options.pop("out_indices")
            self.options = options | dict(num_classes=0)
        else:
            self.normalized_block_indices = None
            self.options = options | dict(features_only=True)
        self.network = self._create_network(pretrained=False)
        self.size_divisors = _get_size_divisors(self.network)
        for key, parameter in self.network.named_parameters():
            parameter.requires_grad_(not key.startswith(tuple(frozen)))
        if final_norm and not torch.cuda.is_available():
            # On a CPU, bfloat16 matrix products train 1.5 times as fast as fused attention.
            for module in self.network.modules():
                if hasattr(module, "fused_attn"):
                    module.fused_attn = False

    def forward(self, images: Tensor) -> list[Tensor]:
        """Map (B, 3, H, W) images to (B, C_i, h_i, w_i) feature maps, finest first."""
        dimensions = list(zip(images.shape[2:], self.size_divisors, strict=True))
        if any(length % divisor for length, divisor in dimensions):
            # Under torch.jit.trace a length is a tensor, which round() does not accept.
            size = [round(int(length) / divisor) * divisor for length, divisor in dimensions]
            # Padding would misalign the feature maps with the mask, to which a head resizes them.
            images = F.interpolate(images, size, mode="bilinear")
        if self.normalized_block_indices:
            return self.network.forward_intermediates(
                images, self.normalized_block_indices, norm=True, intermediates_only=True
            )
        feature_maps = self.network(images)
        if getattr(self.network, "output_fmt", None) == "NHWC":
            return [feature_map.permute(0, 3, 1, 2) for feature_map in feature_maps]
        return feature_maps

    def load_pretrained_weights(self, checkpoint: str) -> Mapping[str, Tensor]:
        if checkpoint.startswith("timm/") and not Path(checkpoint).exists():
            source = dict(hf_hub_id=checkpoint, url="")
        else:
            source = dict(file=checkpoint)
        # Only create_model applies timm's key remapping, but it silently skips missing keys. Those
        # keep their random values, so they equal a network built from the same generator state.
        loaded_weights = self._create_state_dict(pretrained=True, pretrained_cfg_overlay=source)
        random_weights = self._create_state_dict(pretrained=False)
        for key, _ in self.named_parameters():
            value = loaded_weights[key]
            # A constant initial value, such as a zero bias, can also be the pretrained value.
            if value.equal(random_weights[key]) and value.min() < value.max():
                del loaded_weights[key]
        return loaded_weights

    def _create_state_dict(self, **pretrained_options: Any) -> dict[str, Tensor]:
        with torch.random.fork_rng(devices=[]):
            return self._create_network(**pretrained_options).state_dict(prefix="network.")

    def _create_network(self, **pretrained_options: Any) -> Any:
        network = timm.create_model(self.name, **pretrained_options, **self.options)
        if self.normalized_block_indices:
            network.prune_intermediate_layers(self.normalized_block_indices)
        return network


def _get_size_divisors(network: nn.Module) -> tuple[int, int]:
    """Return the patch size of a transformer that accepts any multiple of it, or else (1, 1)."""
    for module in network.modules():
        if isinstance(module, PatchEmbed) and module.img_size:
            if module.strict_img_size or module.dynamic_img_pad:
                return 1, 1
            return module.patch_size
    return 1, 1
