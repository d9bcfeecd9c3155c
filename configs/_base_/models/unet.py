_base_ = "./segmentor.py"

# U-Net has no pretrained encoder. Its sides must be multiples of 16.
model = dict(
    backbone=dict(type="UNet", norm_cfg=dict(type="BN")),
    decode_head=dict(
        type="FCNHead", in_channels=64, in_index=4, channels=64, num_convs=1, concat_input=False
    ),
)
