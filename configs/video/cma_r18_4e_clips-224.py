# A light model for a small dataset of real clips, with the layout of SUN-SEG.
_base_ = [
    "../_base_/models/cma_resnet18.py",
    "../_base_/datasets/sun_seg.py",
    "../_base_/schedules/cosine.py",
    "../_base_/default_runtime.py",
]

train_pipeline = _base_.train_dataloader.dataset.pipeline
train_pipeline[0].update(size=(224, 224), cache=2048)
train_pipeline.insert(-1, dict(type="RandomColour", strength=0.5))
train_dataloader = dict(batch_size=2, dataset=dict(data_root="data/clips", pipeline=train_pipeline))
test_pipeline = _base_.test_pipeline
test_pipeline[1].size = (224, 224)
tta_pipeline = [*test_pipeline[:-1], _base_.tta_pipeline[-1]]
test_dataloader = dict(dataset=dict(data_root="data/clips", pipeline=test_pipeline))
optim_wrapper = dict(optimizer=dict(lr=1e-3))
train_cfg = dict(max_epochs=4)
