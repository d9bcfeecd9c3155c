"""Tiny models and batches for the tests of the training step."""

from itertools import pairwise

import pytest
import torch
from helpers import load_test_config
from mmcv.cnn import ConvModule
from mmengine.registry import init_default_scope
from mmseg.registry import MODELS
from torch import nn

from mmseg_polyp.datasets import StackedBatch

AUGMENTATION = dict(
    type="PolypDataPreProcessor", batch_augments=[dict(type="BatchRandomWarp", degrees=30)]
)
STOCK_HEAD = dict(_delete_=True, type="FCNHead", in_channels=32, in_index=1, channels=8)
MODEL_OPTIONS = dict(
    pld=("demo_pld", {}),
    cma=("demo_cma", dict(decode_head=dict(feedback=True))),
    augmented=("demo_pld", dict(data_preprocessor=AUGMENTATION)),
    stock=("demo_pld", dict(decode_head=dict(STOCK_HEAD, num_classes=2))),
)


class ConvolutionStack(nn.ModuleList):
    """A backbone with the demo's channels and a fifth of its layers."""

    def __init__(self):
        super().__init__(
            ConvModule(in_channels, out_channels, 3, stride=2, padding=1, norm_cfg=dict(type="BN"))
            for in_channels, out_channels in pairwise((3, 16, 32, 64, 128))
        )

    def forward(self, images):
        feature_maps = [images]
        for layer in self:
            feature_maps.append(layer(feature_maps[-1]))
        return feature_maps[1:]


@pytest.fixture(scope="session")
def build_segmentor():
    """Return a function that builds the model ``name`` of ``MODEL_OPTIONS``, with seed 0."""
    configs = {}

    def build(name):
        init_default_scope("mmseg")
        if name not in configs:
            config_name, options = MODEL_OPTIONS[name]
            configs[name] = load_test_config(config_name, model=options).model
            configs[name].backbone = dict(type=ConvolutionStack)
        torch.manual_seed(0)
        return MODELS.build(configs[name])

    return build


@pytest.fixture(scope="session")
def generate_batch():
    """Return a function that generates four frames: ``still_count`` stills, then one clip."""

    def generate(seed, still_count=1):
        generator = torch.Generator().manual_seed(seed)
        images = torch.randint(256, (4, 3, 32, 32), generator=generator, dtype=torch.uint8)
        labels = (images[:, :1] > 127).byte()
        labels[:, :, :4] = 255
        clip_metainfo = dict(clip_length=4 - still_count, clip_references=1, stem=str(seed))
        metainfos = [dict(stem="still")] * still_count + [clip_metainfo] * (4 - still_count)
        return StackedBatch(images, labels, metainfos)

    return generate
