# The same with all other frames under data/: polyp-free, weakly labeled and unlabeled ones.
# The loader only reads frames. The model's data preprocessor augments them, on its device.
_base_ = "./many_hospitals.py"

size = (336, 336)

train_pipeline = [
    dict(type="LoadResizedPair", size=size, cache=8192, view=True),
    dict(type="PackSegInputs"),
]
train_dataloader = dict(
    drop_last=True,
    dataset=dict(
        use_unmasked=True,
        # Consecutive frames of a video are similar, so an epoch samples only a part of them.
        weight={"*sequences": 0.7, "*polypgen-negative": 0.55},
        pipeline=train_pipeline,
    ),
)
test_pipeline = [
    dict(type="LoadImageFromFile"),
    dict(type="CropToView"),
    dict(type="QuickResize", size=size),
    dict(type="PackSegInputs"),
]
tta_pipeline = [*test_pipeline[:-1], _base_.tta_pipeline[-1]]
test_dataloader = dict(dataset=dict(pipeline=test_pipeline))
