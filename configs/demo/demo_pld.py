_base_ = [
    "../_base_/models/tiny_resnet.py",
    "../_base_/datasets/pranet.py",
    "../_base_/schedules/cosine.py",
    "../_base_/default_runtime.py",
]

model = dict(decode_head=dict(type="PLDHead"))

train_pipeline = _base_.train_dataloader.dataset.pipeline
train_pipeline[0].update(size=(96, 96), cache=2048)
train_dataloader = dict(
    batch_size=8, num_workers=0, persistent_workers=False, dataset=dict(pipeline=train_pipeline)
)
test_pipeline = _base_.test_pipeline
test_pipeline[1].size = (96, 96)
tta_pipeline = [*test_pipeline[:-1], _base_.tta_pipeline[-1]]
test_dataloader = dict(num_workers=0, dataset=dict(pipeline=test_pipeline))
optim_wrapper = dict(optimizer=dict(lr=5e-3))
train_cfg = dict(max_epochs=14)
