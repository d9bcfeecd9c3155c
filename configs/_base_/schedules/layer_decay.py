# For a pretrained plain transformer, which needs low learning rates.
_base_ = "./cosine.py"

optim_wrapper = dict(
    constructor="LayerDecayConstructor",
    optimizer=dict(lr=1e-3, weight_decay=0.05),
    paramwise_cfg=dict(backbone_lr=6e-5, decay=0.85),
    clip_grad=dict(max_norm=1),
)
