import torch

from mmseg_polyp.models import TransformersEncoder


def test_weights_load_from_a_directory_at_another_image_size():
    options = dict(family="pvt", out_indices=[0], strides=[4], depths=[1] * 4)
    pretrained = TransformersEncoder(image_size=64, **options).network
    pretrained.save_pretrained("pvt")
    encoder = TransformersEncoder(image_size=96, init_cfg=dict(checkpoint="pvt"), **options)
    encoder.init_weights()
    expected = pretrained.encoder.block[2][0].mlp.dense1.weight
    assert encoder.network.encoder.block[2][0].mlp.dense1.weight.equal(expected)
    assert encoder(torch.zeros(1, 3, 96, 96))[0].shape == (1, 64, 24, 24)
