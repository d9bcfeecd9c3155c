# polyp-realtime: three more epochs, which train each component's peak probability as its score.
_base_ = "./pld_mobilenetv3-l_60e_many-hospitals-256.py"

# The work_dir of the first stage under mmseg-polyp experiments.
load_from = "work_dirs/experiments/pld_mobilenetv3-l_60e_many-hospitals-256"
model = dict(decode_head=dict(loss_decode=[*_base_.boundary_loss, _base_.peak_loss]))
optim_wrapper = dict(optimizer=dict(lr=3e-4))
train_cfg = dict(max_epochs=3)
default_hooks = dict(small_first=dict(share=0.7))
