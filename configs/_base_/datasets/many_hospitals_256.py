# The same at 256 x 256, for the light models.
_base_ = "./many_hospitals.py"

size = (256, 256)

train_pipeline = [
    dict(type="LoadResizedPair", size=size, cache=4096, view=True),
    *_base_.augmentation,
]
train_dataloader = dict(batch_size=16, drop_last=True, dataset=dict(pipeline=train_pipeline))
test_pipeline = [
    dict(type="LoadImageFromFile"),
    dict(type="CropToView"),
    dict(type="QuickResize", size=size),
    dict(type="PackSegInputs"),
]
tta_pipeline = [*test_pipeline[:-1], _base_.tta_pipeline[-1]]
test_dataloader = dict(dataset=dict(pipeline=test_pipeline))
