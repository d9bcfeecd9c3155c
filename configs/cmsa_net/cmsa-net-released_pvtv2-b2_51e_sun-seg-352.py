# The recipe of the authors' released code, which differs from their paper's.
_base_ = "./cmsa-net_pvtv2-b2_30e_sun-seg-352.py"

train_pipeline = _base_.train_dataloader.dataset.pipeline
train_pipeline[1].update(border=40, centered=True)
train_pipeline[3].update(fill=0)
train_dataloader = dict(batch_size=8, dataset=dict(pipeline=train_pipeline))
optim_wrapper = dict(
    optimizer=dict(lr=2e-4), paramwise_cfg=dict(custom_keys=dict(backbone=dict(lr_mult=0.1)))
)
param_scheduler = [dict(type="CosineAnnealingLR", T_max=20, eta_min=5e-5)]
train_cfg = dict(max_epochs=51)
