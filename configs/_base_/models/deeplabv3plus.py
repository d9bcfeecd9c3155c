_base_ = "./segmentor.py"

model = dict(
    backbone=dict(
        type="TimmEncoder",
        name="resnet50",
        out_indices=(1, 2, 3, 4),
        output_stride=16,
        init_cfg=dict(type="BackboneWeights", checkpoint="timm/resnet50.a1_in1k"),
    ),
    decode_head=dict(
        type="DepthwiseSeparableASPPHead",
        in_channels=2048,
        in_index=3,
        channels=256,
        dilations=(1, 6, 12, 18),
        c1_in_channels=256,
        c1_channels=48,
    ),
)
