# The weights from which the other runs of this ablation start. They have seen no video.
_base_ = [
    "../_base_/models/mobilenetv3_l.py",
    "../_base_/datasets/many_hospitals_256.py",
    "../_base_/schedules/light.py",
    "../_base_/default_runtime.py",
]

model = dict(decode_head=dict(type="CMAHead", mid_channels=[32, 64, 64]), test_cfg=dict(dmr=dict()))
train_dataloader = dict(dataset=dict(weight={"*sequences": 0}))
train_cfg = dict(max_epochs=20, val_interval=20)
default_hooks = dict(small_first=dict(type="SmallFirstHook", size=(192, 192), share=0.8))
