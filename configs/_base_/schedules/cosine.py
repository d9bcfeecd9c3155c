# The decay spans the whole run, so a child config only has to change max_epochs.
optim_wrapper = dict(type="OptimWrapper", optimizer=dict(type="AdamW", lr=6e-4, fused=True))
param_scheduler = [
    dict(type="LinearLR", start_factor=0.03, by_epoch=False, end=30),
    dict(type="CosineAnnealingLR", by_epoch=False),
]
train_cfg = dict(type="EpochBasedTrainLoop", max_epochs=10)
test_cfg = dict(type="TestLoop")
