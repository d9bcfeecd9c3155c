"""SSFormer's Progressive Locality Decoder (Wang et al., 2022)."""

from collections.abc import Sequence
from typing import Any

import torch.nn.functional as F
from mmcv.cnn import ConvModule
from mmseg.registry import MODELS
from torch import Tensor, nn

from mmseg_polyp.errors import ConfigError

from ..utils import resize_bilinear
from .binary_head import BinaryHead, require_feature_maps


class FusionBlock(ConvModule):
    """One step of Stepwise Feature Aggregation: resize, concatenate or add, 1x1 conv, BN, ReLU."""

    def forward(self, deep_map: Tensor, fine_map: Tensor, size: Sequence[int]) -> Tensor:
        """Fuse two (B, C, h, w) feature maps of any sizes into (B, C, *size)."""
        if self.in_channels == self.out_channels:
            x = resize_bilinear(deep_map, size) + resize_bilinear(fine_map, size)
            return super().forward(x)
        # A 1x1 conv commutes with upsampling, so each half runs at the size of its own input.
        deep_weight, fine_weight = self.conv.weight.chunk(2, dim=1)
        x = resize_bilinear(F.conv2d(deep_map, deep_weight), size)
        x = x + resize_bilinear(F.conv2d(fine_map, fine_weight, self.conv.bias), size)
        return self.activate(self.norm(x) if self.with_norm else x)


@MODELS.register_module()
class PLDHead(BinaryHead):
    """Apply Local Emphasis to each feature map, then fuse them from the deepest to the finest.

    Args:
        in_channels: The number of channels of each of two or more feature maps, finest first.
        channels: The number of channels after Local Emphasis and after each fusion.
        fusion: ``"concat"`` (PLD-Cat) or ``"add"`` (PLD-Add).
        **kwargs: Arguments of :class:`BinaryHead`, such as ``align_logits`` and ``loss_decode``.
    """

    def __init__(
        self, in_channels: Sequence[int], channels: int = 256, fusion: str = "concat", **kwargs: Any
    ):
        require_feature_maps("PLDHead", in_channels, min_count=2)
        super().__init__(in_channels, channels=channels, **kwargs)
        if fusion not in ("concat", "add"):
            raise ConfigError(f"PLDHead: fusion must be 'concat' or 'add', got {fusion!r}")
        self.emphases = nn.ModuleList(
            nn.Sequential(
                nn.Conv2d(map_channels, channels, 3, padding=1, bias=False),
                nn.ReLU(inplace=True),
                nn.Conv2d(channels, channels, 3, padding=1, bias=False),
                nn.ReLU(inplace=True),
            )
            for map_channels in in_channels
        )
        fusion_channels = 2 * channels if fusion == "concat" else channels
        self.fusions = nn.ModuleList(
            FusionBlock(fusion_channels, channels, 1, norm_cfg=self.norm_cfg)
            for _ in in_channels[1:]
        )
        # SSFormer drops individual elements, whereas mmseg's default drops entire channels.
        self.dropout = nn.Dropout(self.dropout_ratio)

    def forward(self, inputs: Sequence[Tensor]) -> Tensor:
        """Map (B, C_i, h_i, w_i) feature maps to (B, K, h_0, w_0) logits."""
        feature_maps = self._transform_inputs(inputs)
        output_size = feature_maps[0].shape[2:]
        emphasized_maps = [
            emphasis(feature_map)
            for emphasis, feature_map in zip(self.emphases, feature_maps, strict=True)
        ]
        x = emphasized_maps.pop()
        for fusion, fine_map in zip(self.fusions, reversed(emphasized_maps), strict=True):
            x = fusion(x, fine_map, output_size)
        return self.cls_seg(x)
