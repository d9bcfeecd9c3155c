_base_ = "./segmentor.py"

model = dict(
    backbone=dict(
        type="TransformersEncoder",
        family="cvt",
        out_indices=(0, 1, 2),
        strides=(4, 8, 16),
        init_cfg=dict(type="BackboneWeights", checkpoint="microsoft/cvt-13"),
    ),
    decode_head=dict(in_channels=[64, 192, 384]),
)
