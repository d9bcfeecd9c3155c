# polyp-accurate, fine-tuned on data of your own.
_base_ = "./pld-peak_dinov2-s_2e_many-hospitals-336.py"

load_from = "polyp-accurate"
train_dataloader = dict(dataset=dict(weight=1))
optim_wrapper = dict(optimizer=dict(lr=2e-4))
# A small dataset has few iterations, so the warm-up is short.
param_scheduler = [
    dict(type="LinearLR", start_factor=0.1, by_epoch=False, end=4),
    dict(type="CosineAnnealingLR", by_epoch=False),
]
train_cfg = dict(max_epochs=10)
