# SETR's decoder takes maps of one size, so all four feature maps are first resized to stride 16.
mla = dict(
    neck=[
        dict(
            type="PyramidNeck",
            in_channels=[64, 128, 320, 512],
            out_channels=256,
            scales=(0.25, 0.5, 1, 2),
        ),
        dict(
            type="MLANeck",
            in_channels=[256] * 4,
            out_channels=256,
            norm_cfg=dict(type="BN"),
            act_cfg=dict(type="ReLU"),
        ),
    ],
    decode_head=dict(type="SETRMLAHead", in_channels=[256] * 4, channels=128 * 4),
)
