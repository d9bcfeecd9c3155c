# A teacher for the other two configs. It trains on masks, polyp-free frames and weak labels.
_base_ = "./distill_dinov2-s_30e_many-hospitals-336.py"

load_from = None
model = dict(
    teacher=None,
    backbone=dict(
        name="vit_large_patch14_reg4_dinov2",
        out_indices=(5, 11, 17, 23),
        frozen=[
            "cls_token",
            "reg_token",
            "pos_embed",
            "patch_embed",
            *(f"blocks.{index}." for index in range(6)),
        ],
        drop_path_rate=0.15,
        init_cfg=dict(checkpoint="timm/vit_large_patch14_reg4_dinov2.lvd142m"),
    ),
    neck=dict(in_channels=1024, out_channels=128),
    decode_head=dict(in_channels=[128, 128, 128, 128], channels=128),
)
train_dataloader = dict(batch_size=32)
optim_wrapper = dict(optimizer=dict(lr=6e-4), paramwise_cfg=dict(backbone_lr=6e-5, decay=0.9))
train_cfg = dict(max_epochs=12, val_interval=4)
