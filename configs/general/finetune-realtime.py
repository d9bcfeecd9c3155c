# polyp-realtime, fine-tuned on data of your own.
_base_ = "./pld-peak_mobilenetv3-l_3e_many-hospitals-256.py"

load_from = "polyp-realtime"
train_dataloader = dict(
    batch_size=8, drop_last=False, dataset=dict(weight=1, pipeline=_base_.train_pipeline)
)
optim_wrapper = dict(optimizer=dict(lr=2e-4))
# A small dataset has few iterations, so the warm-up is short.
param_scheduler = [
    dict(type="LinearLR", start_factor=0.1, by_epoch=False, end=4),
    dict(type="CosineAnnealingLR", by_epoch=False),
]
train_cfg = dict(max_epochs=10, val_interval=1)
_base_.default_hooks.pop("small_first")
