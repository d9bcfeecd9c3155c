"""CMSA-Net's Causal Multi-scale Aggregation (CMA): attention across scales and frames."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmseg_polyp.errors import ConfigError

from .cma_layers import build_conv_block
from .logits import resize_bilinear


class MaskedAttention(nn.Module):
    """Scaled dot-product attention, as a module so that a forward hook can read its inputs."""

    def forward(self, query: Tensor, key: Tensor, value: Tensor, mask: Tensor) -> Tensor:
        return F.scaled_dot_product_attention(query, key, value, mask)


class CMA(nn.Module):
    """Convert each frame to tokens, and let each frame attend to the tokens of its clip.

    Args:
        channels: The number of channels of each token.
        num_heads: The number of attention heads.
        num_scales: The number of feature maps that provide keys and values, from the deepest.
        scale_fusion: ``"gate"`` attends to each scale and mixes the results, as the released
            network does. ``"concat"`` attends once to their concatenation, as the paper specifies.
        norm_cfg: The config of the normalization layers that follow convolutions.
    """

    def __init__(
        self, channels: int, num_heads: int, num_scales: int, scale_fusion: str, norm_cfg: dict
    ):
        super().__init__()
        if scale_fusion not in ("gate", "concat"):
            raise ConfigError(f"scale_fusion must be 'gate' or 'concat', got {scale_fusion!r}")
        self.num_heads = num_heads
        self.concat_scales = scale_fusion == "concat"
        key_channels = num_scales * channels if self.concat_scales else channels
        self.aligners = nn.ModuleList()
        for _ in range(num_scales):
            aligner = build_conv_block(
                channels, channels, kernel_size=3, norm_cfg=norm_cfg, num_slopes=channels
            )
            if self.concat_scales:
                aligner.add_module("mix", nn.Conv2d(channels, channels, 1, bias=False))
            self.aligners.append(aligner)
        self.query_norm = nn.LayerNorm(channels)
        self.key_norm = nn.LayerNorm(key_channels)
        self.query = nn.Linear(channels, channels, bias=False)
        self.key = nn.Linear(key_channels, channels, bias=False)
        self.value = nn.Linear(key_channels, channels, bias=False)
        if self.concat_scales:
            self.reference_query = nn.Sequential(
                nn.LayerNorm(key_channels), nn.Linear(key_channels, channels, bias=False)
            )
        else:
            self.gate = nn.Parameter(torch.zeros(num_scales))
        self.attention = MaskedAttention()
        self.output = nn.Linear(channels, channels, bias=False)
        self.ffn = nn.Sequential(
            nn.LayerNorm(channels),
            nn.Linear(channels, 4 * channels, bias=False),
            nn.GELU(),
            nn.Linear(4 * channels, channels, bias=False),
        )

    def tokenize(self, feature_maps: Sequence[Tensor], grid_size: Sequence[int]) -> Tensor:
        """Align feature maps to one grid of N cells.

        Args:
            feature_maps: (B, C, h_i, w_i) each, finest first.
            grid_size: The (h, w) of the grid.

        Returns:
            (B, scales, N, C) tokens.
        """
        deepest_maps = feature_maps[-len(self.aligners) :]
        aligned_maps = [
            aligner(resize_bilinear(feature_map, grid_size))
            for aligner, feature_map in zip(self.aligners, deepest_maps, strict=True)
        ]
        return torch.stack(aligned_maps, dim=1).flatten(3).transpose(2, 3)

    def forward(
        self, query_tokens: Tensor, clip_tokens: Tensor, frame_mask: Tensor, is_reference: Tensor
    ) -> Tensor:
        """Update Q query frames from the T frames of their clip.

        Args:
            query_tokens: (B, Q, scales, N, C).
            clip_tokens: (B, T, scales, N, C).
            frame_mask: (B or 1, Q, T) whether each query frame attends to each frame of the clip.
            is_reference: (Q,) whether each query frame is a reference.

        Returns:
            (B, Q, N, C) tokens.
        """
        x = query_tokens[:, :, -1]
        num_tokens = x.shape[2]
        query = self.query(self.query_norm(x))
        if self.concat_scales:
            reference_query = self.reference_query(_concat_scales(query_tokens)[:, :, 0])
            query = torch.where(is_reference[:, None, None], reference_query, query)
            clip_tokens = _concat_scales(clip_tokens)
        clip_tokens = self.key_norm(clip_tokens)
        num_scales = clip_tokens.shape[2]
        token_mask = frame_mask[:, :, None, :, None].expand(-1, -1, num_tokens, -1, num_tokens)
        attended = self.attention(
            self._split_heads(query[:, :, None].expand(-1, -1, num_scales, -1, -1)),
            self._split_heads(self.key(clip_tokens)),
            self._split_heads(self.value(clip_tokens)),
            token_mask.flatten(3).flatten(1, 2)[:, None],
        ).unflatten(1, (num_scales, self.num_heads))
        if not self.concat_scales:
            attended = attended * self.gate.softmax(0)[:, None, None, None]
        x = x + self.output(attended.sum(1).transpose(1, 2).reshape(x.shape))
        return x + self.ffn(x)

    def _split_heads(self, tokens: Tensor) -> Tensor:
        """Reshape (B, T, scales, N, C) to (B, scales x heads, T x N, C / heads).

        One attention call then processes all scales.
        """
        tokens = tokens.unflatten(4, (self.num_heads, -1)).permute(0, 2, 4, 1, 3, 5)
        return tokens.flatten(3, 4).flatten(1, 2)


def _concat_scales(tokens: Tensor) -> Tensor:
    """Reshape (B, T, scales, N, C) to (B, T, 1, N, scales x C)."""
    return tokens.transpose(2, 3).flatten(3)[:, :, None]
