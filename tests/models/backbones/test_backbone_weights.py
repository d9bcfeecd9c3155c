import pytest
import torch
from mmseg.registry import MODELS

from mmseg_polyp.errors import CheckpointError


@pytest.mark.parametrize(
    "backbone_cfg",
    [
        dict(type="MixVisionTransformer", embed_dims=8, num_layers=[1] * 4),
        dict(type="TimmEncoder", name="resnet10t"),
    ],
    ids=lambda cfg: cfg["type"],
)
@pytest.mark.parametrize("checkpoint", ["missing.pth", "mismatched.pth"])
def test_unloadable_weights_raise_an_error_with_a_hint(backbone_cfg, checkpoint):
    torch.save({"something.weight": torch.ones(1)}, "mismatched.pth")
    init_cfg = dict(type="BackboneWeights", checkpoint=checkpoint)
    with pytest.raises(CheckpointError, match=r"init_cfg\.checkpoint=FILE.*init_cfg=None"):
        MODELS.build(backbone_cfg | dict(init_cfg=init_cfg)).init_weights()
