import numpy as np
import pytest

from mmseg_polyp.datasets import PolypDataset
from mmseg_polyp.datasets.transforms import replace_stock_loader
from mmseg_polyp.errors import ConfigError


def test_to_float32_is_passed_to_the_replacement(image_data_root):
    pipeline = [dict(type="LoadImageFromFile", to_float32=True)]
    assert PolypDataset(image_data_root, pipeline=pipeline)[0]["img"].dtype == np.float32


def test_unsupported_option_is_rejected(image_data_root):
    pipeline = [dict(type="LoadImageFromFile", color_type="grayscale")]
    with pytest.raises(ConfigError, match="color_type='grayscale'"):
        PolypDataset(image_data_root, pipeline=pipeline)


def test_nested_loader_is_replaced():
    loader_cfg = dict(type="LoadAnnotations", reduce_zero_label=False)
    actual = replace_stock_loader(dict(type="TestTimeAug", transforms=[[loader_cfg]]))
    assert actual == dict(type="TestTimeAug", transforms=[[dict(type="LoadPolypMask")]])
