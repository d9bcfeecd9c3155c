# The first stage of polyp-realtime.
_base_ = [
    "../_base_/models/mobilenetv3_l.py",
    "../_base_/datasets/many_hospitals_256.py",
    "../_base_/schedules/light.py",
    "../_base_/default_runtime.py",
]

model = dict(
    decode_head=dict(type="PLDHead", loss_decode=_base_.boundary_loss),
    test_cfg=dict(tracks=dict(start=0.98, keep=0.9)),
)
# It trains on full frames, without cropping to the field of view.
pipeline = [dict(type="LoadResizedPair", size=_base_.size, cache=4096), *_base_.augmentation]
train_dataloader = dict(dataset=dict(pipeline=pipeline))
train_cfg = dict(max_epochs=60, val_interval=5)
default_hooks = dict(small_first=dict(type="SmallFirstHook", size=(192, 192), share=0.6))
