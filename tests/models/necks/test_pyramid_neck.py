import pytest
import torch

from mmseg_polyp.models import PyramidNeck


@pytest.mark.parametrize("in_channels", [4, [4, 4]])
def test_feature_maps_are_projected_and_scaled(in_channels):
    neck = PyramidNeck(in_channels, out_channels=6, scales=(2, 0.5))
    outputs = neck([torch.zeros(1, 4, 8, 12)] * 2)
    assert [output.shape for output in outputs] == [(1, 6, 16, 24), (1, 6, 4, 6)]
