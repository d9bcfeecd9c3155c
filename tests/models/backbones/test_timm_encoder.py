import pytest
import timm
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from mmengine.analysis import FlopAnalyzer

from mmseg_polyp.models import TimmEncoder

TINY_VIT = dict(
    name="vit_small_patch14_dinov2",
    dynamic_img_size=True,
    img_size=28,
    embed_dim=8,
    num_heads=1,
    depth=1,
    out_indices=(0,),
)


@given(st.integers(32, 90), st.integers(32, 90), st.booleans())
def test_transformer_input_is_resized_to_a_multiple_of_the_patch_size(height, width, final_norm):
    encoder = TimmEncoder(final_norm=final_norm, **TINY_VIT)
    images = torch.rand(1, 3, height, width)
    row_count, column_count = round(height / 14), round(width / 14)
    [feature_map] = encoder(images)
    assert feature_map.shape[2:] == (row_count, column_count)
    resized_images = F.interpolate(images, (14 * row_count, 14 * column_count), mode="bilinear")
    assert feature_map.equal(encoder(resized_images)[0])


@pytest.mark.parametrize("options", [dict(name="resnet10t"), TINY_VIT], ids=["resnet", "vit"])
def test_flop_analyzer_traces_any_input_size(options):
    encoder = TimmEncoder(**options).eval()
    for size in (56, 64):
        assert FlopAnalyzer(encoder, torch.zeros(1, 3, size, size)).total() > 0


@pytest.mark.parametrize("init_type", ["BackboneWeights", "Pretrained"])
def test_init_weights_loads_a_timm_checkpoint(init_type):
    pretrained = timm.create_model("pvt_v2_b0")
    torch.save(pretrained.state_dict(), "pvt.pth")
    encoder = TimmEncoder("pvt_v2_b0", init_cfg=dict(type=init_type, checkpoint="pvt.pth"))
    encoder.init_weights()
    expected = pretrained.stages[3].blocks[1].mlp.fc2.weight
    assert encoder.network.stages_3.blocks[1].mlp.fc2.weight.equal(expected)
