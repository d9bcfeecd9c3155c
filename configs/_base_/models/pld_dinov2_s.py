_base_ = "./segmentor.py"

model = dict(
    backbone=dict(
        type="TimmEncoder",
        name="vit_small_patch14_dinov2",
        img_size=336,
        dynamic_img_size=True,
        out_indices=(2, 5, 8, 11),
        final_norm=True,
        frozen=["cls_token", "pos_embed", "patch_embed", *(f"blocks.{n}." for n in range(4))],
        init_cfg=dict(type="BackboneWeights", checkpoint="timm/vit_small_patch14_dinov2.lvd142m"),
    ),
    neck=dict(type="PyramidNeck", in_channels=384, out_channels=64, scales=(4, 2, 1, 1)),
    decode_head=dict(
        type="PLDHead",
        in_channels=[64, 64, 64, 64],
        channels=64,
        dropout_ratio=0,
        loss_decode=_base_.boundary_loss,
    ),
)
