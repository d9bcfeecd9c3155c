# For a small pretrained CNN.
_base_ = "./cosine.py"

optim_wrapper = dict(
    optimizer=dict(lr=1e-3, weight_decay=0.05),
    paramwise_cfg=dict(custom_keys=dict(backbone=dict(lr_mult=0.5)), norm_decay_mult=0),
    clip_grad=dict(max_norm=5),
)
