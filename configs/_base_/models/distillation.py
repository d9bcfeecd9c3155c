# Settings that the configs in distill/ merge into their models.
geometric_augments = [
    dict(
        type="BatchRandomWarp",
        prob=0.8,
        degrees=45,
        scale=(0.55, 1.73),
        shift=0.15,
        flip_prob=0.5,
        quarter_turns=True,
        reflect_prob=0.5,
        fill=0,
    ),
    dict(type="BatchRandomPaste"),
    dict(type="BatchRandomCornerBox"),
]
distillation = dict(
    type="DistillEncoderDecoder",
    data_preprocessor=dict(type="PolypDataPreProcessor", batch_augments=geometric_augments),
    # The teacher labels the image without these distortions.
    student_augments=[dict(type="BatchRandomColor"), dict(type="BatchRandomBlur")],
    decode_head=dict(
        type="PLDHead",
        loss_decode=[
            dict(type="PolypIoULoss", boundary_weight=5, skip_empty=True),
            dict(type="PolypBCELoss", boundary_weight=5),
            dict(type="PolypPeakLoss", loss_weight=0.1),
        ],
    ),
)
