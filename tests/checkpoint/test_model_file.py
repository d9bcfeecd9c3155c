from pathlib import Path

import pytest
from helpers import CONFORMANCE, load_test_config

from mmseg_polyp import PolypInferencer
from mmseg_polyp.checkpoint import ModelFile

FRAME_PATH = CONFORMANCE / "frames" / "00.png"


@pytest.mark.parametrize(
    "backbone",
    [
        dict(type="TIMMBackbone", model_name="resnet10t", pretrained=True),
        dict(type="TimmEncoder", name="resnet10t", init_cfg=dict(checkpoint="timm/resnet10t")),
        dict(type="mmpretrain.ResNet", depth=18, out_indices=(0, 1, 2, 3)),
    ],
    ids=lambda backbone: backbone["type"],
)
def test_model_file_loads_without_downloading_backbone(backbone):
    cfg = load_test_config("demo_pld")
    cfg.model.backbone = backbone
    cfg.model.decode_head.in_channels = [64, 128, 256, 512]
    model = ModelFile.from_config(cfg)
    model.save(Path("model.pth"))
    expected = PolypInferencer(model)(FRAME_PATH).logits
    assert PolypInferencer("model.pth")(FRAME_PATH).logits.equal(expected)
