_base_ = "./segmentor.py"

model = dict(
    backbone=dict(
        type="TimmEncoder",
        name="mobilenetv3_large_100",
        out_indices=(1, 2, 3, 4),
        init_cfg=dict(type="BackboneWeights", checkpoint="timm/mobilenetv3_large_100.ra_in1k"),
    ),
    decode_head=dict(
        in_channels=[24, 40, 112, 960],
        channels=32,
        dropout_ratio=0,
        loss_decode=[*_base_.boundary_loss, _base_.peak_loss],
    ),
)
