"""A neck that projects and rescales feature maps."""

from collections.abc import Sequence

from mmseg.registry import MODELS
from torch import Tensor, nn

from ..utils import resize_bilinear


@MODELS.register_module()
class PyramidNeck(nn.Module):
    """Project each feature map with a 1x1 convolution, then resize it.

    This builds a pyramid from the feature maps of a plain transformer, or resizes a pyramid to one
    resolution. Unlike mmseg's ``MultiLevelNeck`` it has no 3x3 convolutions, which PLD already has.

    Args:
        in_channels: The number of channels of each feature map, or one number for all of them.
        out_channels: The number of channels of every output.
        scales: The resize factor of each feature map.
    """

    def __init__(
        self, in_channels: int | Sequence[int], out_channels: int, scales: Sequence[float]
    ):
        super().__init__()
        self.scales = scales
        if isinstance(in_channels, int):
            in_channels = [in_channels] * len(scales)
        self.projections = nn.ModuleList(
            nn.Conv2d(map_channels, out_channels, 1) for map_channels in in_channels
        )

    def forward(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        """Map each (B, in_channels, h, w) input to (B, out_channels, h x scale, w x scale)."""
        outputs = []
        for projection, x, scale in zip(self.projections, inputs, self.scales, strict=True):
            size = [round(length * scale) for length in x.shape[2:]]
            outputs.append(resize_bilinear(projection(x), size))
        return outputs
