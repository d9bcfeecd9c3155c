# The first stage of polyp-accurate.
_base_ = [
    "../_base_/models/pld_dinov2_s.py",
    "../_base_/datasets/many_hospitals.py",
    "../_base_/schedules/layer_decay.py",
    "../_base_/default_runtime.py",
]

size = (336, 336)
model = dict(backbone=dict(drop_path_rate=0.1))

train_pipeline = [
    dict(type="LoadResizedPair", size=size, cache=4096, view=True),
    *_base_.augmentation,
]
train_dataloader = dict(batch_size=8, dataset=dict(pipeline=train_pipeline))
test_pipeline = [
    dict(type="LoadImageFromFile"),
    dict(type="CropToView"),
    dict(type="QuickResize", size=size),
    dict(type="PackSegInputs"),
]
tta_pipeline = [*test_pipeline[:-1], _base_.tta_pipeline[-1]]
test_dataloader = dict(dataset=dict(pipeline=test_pipeline))

train_cfg = dict(max_epochs=30, val_interval=5)
default_hooks = dict(small_first=dict(type="SmallFirstHook", size=(224, 224), share=0.8))
