"""The convolutional blocks of CMSA-Net, before and after its attention."""

from collections import OrderedDict
from collections.abc import Sequence

import torch
from mmcv.cnn import build_norm_layer
from torch import Tensor, nn

from .logits import resize_bilinear


def build_conv_block(
    in_channels: int,
    out_channels: int,
    kernel_size: int,
    norm_cfg: dict,
    num_slopes: int = 0,
    dilation: int = 1,
    groups: int = 1,
) -> nn.Sequential:
    """Build a size-preserving convolution without bias, a normalization and an optional PReLU.

    Args:
        in_channels: The number of input channels.
        out_channels: The number of output channels.
        kernel_size: The side of the kernel, an odd number.
        norm_cfg: The config of the normalization layer.
        num_slopes: The number of PReLU parameters. 0 omits the activation.
        dilation: The dilation of the convolution.
        groups: The number of groups of the convolution.
    """
    conv = nn.Conv2d(
        in_channels,
        out_channels,
        kernel_size,
        padding=dilation * (kernel_size // 2),
        dilation=dilation,
        groups=groups,
        bias=False,
    )
    _, norm = build_norm_layer(norm_cfg, out_channels)
    activation = nn.PReLU(num_slopes) if num_slopes else nn.Identity()
    return nn.Sequential(OrderedDict(conv=conv, norm=norm, act=activation))


class ReceptiveFieldBlock(nn.Module):
    """PNS-Net's lightweight receptive-field block, which reduces the channels of a feature map.

    Args:
        in_channels: The number of input channels.
        mid_channels: The number of channels of each of the four branches.
        out_channels: The number of output channels.
        norm_cfg: The config of the normalization layers.
    """

    def __init__(self, in_channels: int, mid_channels: int, out_channels: int, norm_cfg: dict):
        super().__init__()
        branch_norm_cfg = norm_cfg
        if "BN" in norm_cfg["type"]:
            branch_norm_cfg = dict(momentum=0.01) | norm_cfg

        def build_depthwise(kernel_size: int, dilation: int = 1) -> nn.Module:
            return build_conv_block(
                mid_channels,
                mid_channels,
                kernel_size=kernel_size,
                norm_cfg=branch_norm_cfg,
                dilation=dilation,
                groups=mid_channels,
            )

        def build_pointwise() -> nn.Module:
            return build_conv_block(
                mid_channels, mid_channels, kernel_size=1, norm_cfg=branch_norm_cfg, num_slopes=1
            )

        self.excite = nn.Sequential(
            nn.Linear(in_channels, in_channels // 4),
            nn.ReLU(),
            nn.Linear(in_channels // 4, in_channels),
            nn.Hardsigmoid(),
        )
        self.reduce = build_conv_block(
            in_channels, mid_channels, kernel_size=1, norm_cfg=norm_cfg, num_slopes=mid_channels
        )
        self.branches = nn.ModuleList([nn.Sequential(build_pointwise(), build_depthwise(3))])
        for size in (3, 5, 7):
            self.branches.append(
                nn.Sequential(
                    build_depthwise(size), build_pointwise(), build_depthwise(3, dilation=size)
                )
            )
        self.project = build_conv_block(
            in_channels + 4 * mid_channels,
            out_channels,
            kernel_size=1,
            norm_cfg=branch_norm_cfg,
            num_slopes=1,
        )

    def forward(self, x: Tensor) -> Tensor:
        """Map (B, in_channels, h, w) to (B, out_channels, h, w)."""
        reduced = self.reduce(x * self.excite(x.mean((2, 3)))[:, :, None, None])
        branch_outputs = [branch(reduced) for branch in self.branches]
        return self.project(torch.cat([x, *branch_outputs], dim=1))


class DecoderBlock(nn.Module):
    """Upsample a deep feature map and merge it with a finer one.

    Args:
        channels: The number of channels of both inputs and of the output.
        norm_cfg: The config of the normalization layers.
    """

    def __init__(self, channels: int, norm_cfg: dict):
        super().__init__()
        half_channels = channels // 2
        self.mix = nn.Conv2d(channels, channels, 1, bias=False)
        self.near = nn.Conv2d(half_channels, half_channels, 3, padding=1, bias=False)
        self.far = nn.Conv2d(half_channels, half_channels, 3, padding=2, dilation=2, bias=False)
        _, self.norm = build_norm_layer(norm_cfg, channels)
        self.lateral = build_conv_block(channels, channels, kernel_size=1, norm_cfg=norm_cfg)
        self.act = nn.PReLU(channels)
        self.refine = build_conv_block(
            channels, channels, kernel_size=3, norm_cfg=norm_cfg, num_slopes=1
        )

    def forward(self, deep_map: Tensor, fine_map: Tensor) -> Tensor:
        """Merge a (B, C, h, w) ``deep_map`` and a (B, C, H, W) ``fine_map`` into (B, C, H, W)."""
        upsampled = resize_bilinear(self.mix(deep_map), fine_map.shape[2:])
        first_half, second_half = upsampled.chunk(2, dim=1)
        x = self.norm(torch.cat([self.near(first_half), self.far(second_half)], dim=1))
        return self.refine(self.act(x + self.lateral(fine_map)))


class FeedbackProjection(nn.ModuleList):
    """Add a projection of the previous frame's prediction to three feature maps.

    The weights are initialized to zero, so the untrained module is the identity.

    Args:
        channels: The number of channels of each feature map.
    """

    def __init__(self, channels: int):
        super().__init__(nn.Conv2d(1, channels, 3, padding=1, bias=False) for _ in range(3))
        for parameter in self.parameters():
            nn.init.zeros_(parameter)

    def forward(self, feature_maps: Sequence[Tensor], feedback_map: Tensor) -> list[Tensor]:
        """Add a (B, 1, h, w) ``feedback_map`` to each of three (B, C, h_i, w_i) feature maps."""
        return [
            feature_map + conv(resize_bilinear(feedback_map, feature_map.shape[2:]))
            for conv, feature_map in zip(self, feature_maps, strict=True)
        ]
