_base_ = "./cmsa-net_pvtv2-b2_30e_sun-seg-352.py"

model = dict(
    backbone=dict(name="res2net50d", init_cfg=dict(checkpoint="timm/res2net50d.in1k")),
    decode_head=dict(in_channels=[512, 1024, 2048], mid_channels=[128, 256, 512]),
)
