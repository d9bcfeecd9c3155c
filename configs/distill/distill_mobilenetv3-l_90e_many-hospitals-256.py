# The network of polyp-realtime as a student.
_base_ = [
    "../_base_/models/mobilenetv3_l.py",
    "../_base_/models/distillation.py",
    "../_base_/datasets/many_hospitals_unmasked.py",
    "../_base_/schedules/light.py",
    "../_base_/default_runtime.py",
]

load_from = "polyp-realtime"
model = dict(**_base_.distillation, teacher="polyp-accurate")

size = (256, 256)
train_pipeline = _base_.train_pipeline
train_pipeline[0].size = size
train_dataloader = dict(batch_size=64, dataset=dict(pipeline=train_pipeline))
test_pipeline = _base_.test_pipeline
test_pipeline[2].size = size
tta_pipeline = [*test_pipeline[:-1], _base_.tta_pipeline[-1]]
test_dataloader = dict(dataset=dict(pipeline=test_pipeline))

optim_wrapper = dict(optimizer=dict(lr=2e-3, betas=(0.9, 0.99)), clip_grad=dict(max_norm=2))
train_cfg = dict(max_epochs=90, val_interval=30)
