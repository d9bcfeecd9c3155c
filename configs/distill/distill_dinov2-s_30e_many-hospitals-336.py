# The network of polyp-accurate as a student.
_base_ = [
    "../_base_/models/pld_dinov2_s.py",
    "../_base_/models/distillation.py",
    "../_base_/datasets/many_hospitals_unmasked.py",
    "../_base_/schedules/layer_decay.py",
    "../_base_/default_runtime.py",
]

load_from = "polyp-accurate"
model = dict(
    **_base_.distillation,
    # Where mmseg-polyp experiments saves the teacher.
    teacher="work_dirs/experiments/teacher_dinov2-l_12e_many-hospitals-336",
    backbone=dict(frozen=["cls_token", "pos_embed", "patch_embed"], drop_path_rate=0.05),
)
train_dataloader = dict(batch_size=64)
optim_wrapper = dict(
    optimizer=dict(lr=8e-4, betas=(0.9, 0.99)),
    paramwise_cfg=dict(backbone_lr=1.5e-4),
    clip_grad=dict(max_norm=2),
)
train_cfg = dict(max_epochs=30, val_interval=10)
