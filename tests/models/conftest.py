import pytest
import torch
from mmengine.registry import init_default_scope
from mmengine.structures import PixelData
from mmseg.registry import MODELS
from mmseg.structures import SegDataSample

CLIP_LENGTH = 2


@pytest.fixture(autouse=True)
def mmseg_scope():
    init_default_scope("mmseg")


@pytest.fixture(scope="session")
def find_unused_parameters():
    """A function that runs backward on one clip, and names the parameters without a gradient."""

    def find_parameters(model_cfg, size):
        model = MODELS.build(model_cfg)
        metainfo = dict(clip_length=CLIP_LENGTH, clip_references=1)
        samples = [
            SegDataSample(
                gt_sem_seg=PixelData(data=torch.randint(2, (1, *size))), metainfo=metainfo
            )
            for _ in range(CLIP_LENGTH)
        ]
        loss, _ = model.parse_losses(model.loss(torch.randn(CLIP_LENGTH, 3, *size), samples))
        loss.backward()
        return [
            name
            for name, parameter in model.named_parameters()
            if parameter.requires_grad and parameter.grad is None
        ]

    return find_parameters
