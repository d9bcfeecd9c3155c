_base_ = "./segmentor.py"

model = dict(
    backbone=dict(
        type="TimmEncoder",
        name="resnet18",
        out_indices=(1, 2, 3, 4),
        init_cfg=dict(type="BackboneWeights", checkpoint="timm/resnet18.a1_in1k"),
    ),
    decode_head=dict(in_channels=[64, 128, 256, 512]),
)
