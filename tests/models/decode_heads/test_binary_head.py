import pytest
from helpers import load_test_config

BACKBONES = {
    "mit": (dict(type="MixVisionTransformer", embed_dims=8, num_layers=[1] * 4), [8, 16, 32, 64]),
    "timm": (dict(type="TimmEncoder", name="resnet10t"), [64, 128, 256, 512]),
    "mmpretrain": (
        dict(
            type="mmpretrain.ResNet",
            depth=18,
            stem_channels=8,
            base_channels=8,
            out_indices=(0, 1, 2, 3),
        ),
        [8, 16, 32, 64],
    ),
}


@pytest.mark.parametrize("config_name", ["demo_pld", "demo_cma"])
@pytest.mark.parametrize("backbone", BACKBONES)
def test_heads_train_with_other_backbones(config_name, backbone, find_unused_parameters):
    cfg = load_test_config(config_name)
    cfg.model.backbone, cfg.model.decode_head.in_channels = BACKBONES[backbone]
    assert find_unused_parameters(cfg.model, size=(65, 77)) == []
