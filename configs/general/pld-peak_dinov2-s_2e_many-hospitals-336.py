# polyp-accurate: two more epochs, which train each component's peak probability as its score.
_base_ = "./pld_dinov2-s_30e_many-hospitals-336.py"

# The work_dir of the first stage under mmseg-polyp experiments.
load_from = "work_dirs/experiments/pld_dinov2-s_30e_many-hospitals-336"
model = dict(
    decode_head=dict(loss_decode=[*_base_.boundary_loss, _base_.peak_loss]),
    test_cfg=dict(tracks=dict(start=0.991, keep=0.5)),
)
optim_wrapper = dict(optimizer=dict(lr=3e-4), paramwise_cfg=dict(backbone_lr=2e-5))
train_cfg = dict(max_epochs=2, val_interval=1)
_base_.default_hooks.pop("small_first")
