# SETR's decoder takes maps of one size, so every feature map is first resized to stride 16.
_base_ = "./sed_cvt-13_200e_pranet-352.py"

model = dict(
    neck=[
        dict(
            type="PyramidNeck", in_channels=[64, 192, 384], out_channels=256, scales=(0.25, 0.5, 1)
        ),
        dict(
            type="MLANeck",
            in_channels=[256] * 3,
            out_channels=256,
            norm_cfg=dict(type="BN"),
            act_cfg=dict(type="ReLU"),
        ),
    ],
    decode_head=dict(type="SETRMLAHead", in_channels=[256] * 3, channels=128 * 3),
)
