optim_wrapper = dict(type="OptimWrapper", optimizer=dict(type="AdamW", lr=1e-4, fused=True))
param_scheduler = [dict(type="StepLR", step_size=40, gamma=0.1)]
train_cfg = dict(type="EpochBasedTrainLoop", max_epochs=200)
test_cfg = dict(type="TestLoop")
