optim_wrapper = dict(
    type="OptimWrapper", optimizer=dict(type="AdamW", lr=1e-4, weight_decay=1e-4, fused=True)
)
train_cfg = dict(type="EpochBasedTrainLoop", max_epochs=30)
test_cfg = dict(type="TestLoop")
