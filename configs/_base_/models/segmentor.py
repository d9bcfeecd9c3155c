boundary_loss = [
    dict(type="PolypIoULoss", boundary_weight=5),
    dict(type="PolypBCELoss", boundary_weight=5),
]
cmsa_net_loss = [dict(type="PolypDiceLoss"), *boundary_loss]
peak_loss = dict(type="PolypPeakLoss", loss_weight=0.2)
ssformer_loss = [dict(type="PolypDiceLoss"), dict(type="PolypBCELoss")]

model = dict(
    type="EncoderDecoder",
    data_preprocessor=dict(
        type="SegDataPreProcessor",
        mean=[123.675, 116.28, 103.53],
        std=[58.395, 57.12, 57.375],
        bgr_to_rgb=True,
        size_divisor=1,
    ),
    # mmseg's own heads need all of this to be correct with one logit.
    decode_head=dict(
        num_classes=2,
        out_channels=1,
        threshold=0.5,
        norm_cfg=dict(type="BN"),
        loss_decode=ssformer_loss,
    ),
    train_cfg=dict(),
    test_cfg=dict(mode="whole"),
)
