_base_ = [
    "../_base_/models/resnet18.py",
    "../_base_/datasets/pranet.py",
    "../_base_/schedules/cosine.py",
    "../_base_/default_runtime.py",
]

model = dict(decode_head=dict(type="PLDHead", channels=64))

# SSFormer's geometry, with colour and blur in place of its noise on the masks.
train_pipeline = _base_.train_dataloader.dataset.pipeline
train_pipeline[-2:-1] = [
    dict(type="RandomColour", prob=0.8, strength=0.6),
    dict(type="RandomArtefacts", prob=0.2, kinds=["blur"], strength=0.2),
]
train_dataloader = dict(batch_size=8, dataset=dict(pipeline=train_pipeline))
