import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from mmcv.cnn import ConvModule

from mmseg_polyp.errors import ConfigError
from mmseg_polyp.models import PLDHead


@given(st.integers(2, 5), st.sampled_from(["concat", "add"]))
def test_output_equals_upsampling_before_fusion(num_maps, fusion):
    torch.manual_seed(num_maps)
    head = PLDHead([4] * num_maps, channels=6, fusion=fusion).eval()
    inputs = [torch.randn(2, 4, 33 >> index, 47 >> index) for index in range(num_maps)]
    upsampled_maps = [
        F.interpolate(emphasis(feature_map), (33, 47), mode="bilinear")
        for emphasis, feature_map in zip(head.emphases, inputs, strict=True)
    ]
    x = upsampled_maps.pop()
    for block, fine_map in zip(head.fusions, reversed(upsampled_maps), strict=True):
        x = torch.cat([x, fine_map], dim=1) if fusion == "concat" else x + fine_map
        x = ConvModule.forward(block, x)
    torch.testing.assert_close(head(inputs), head.conv_seg(x))


@pytest.mark.parametrize(
    "options, message",
    [
        (dict(in_channels=[4]), r"2 or more feature maps.*in_channels=\[4\]"),
        (dict(in_channels=[4, 4], fusion="sum"), "got 'sum'"),
    ],
)
def test_invalid_arguments_are_rejected(options, message):
    with pytest.raises(ConfigError, match=message):
        PLDHead(**options)
