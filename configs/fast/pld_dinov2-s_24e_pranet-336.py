# A self-supervised encoder, fine-tuned at low rates with strong augmentation, for unseen clinics.
_base_ = [
    "../_base_/models/pld_dinov2_s.py",
    "../_base_/datasets/pranet.py",
    "../_base_/schedules/layer_decay.py",
    "../_base_/default_runtime.py",
]

train_dataloader = dict(
    batch_size=8,
    dataset=dict(
        pipeline=[
            dict(type="LoadResizedPair", size=(336, 336), cache=2048),
            dict(type="PolypFreeCrop", prob=0.06),
            dict(type="RandomFlip", prob=0.75, direction=["horizontal", "vertical", "diagonal"]),
            dict(type="RandomWarp", prob=0.75, degrees=180, scale=(0.6, 1.4), shift=0.1, fill=0),
            dict(type="RandomColour", prob=0.8),
            dict(type="RandomArtefacts", prob=0.25, kinds=["blur", "blur", "glare"], strength=0.3),
            dict(type="PackSegInputs"),
        ]
    ),
)
test_pipeline = _base_.test_pipeline
test_pipeline[1].size = (336, 336)
tta_pipeline = [*test_pipeline[:-1], _base_.tta_pipeline[-1]]
test_dataloader = dict(dataset=dict(pipeline=test_pipeline))

train_cfg = dict(max_epochs=24)
default_hooks = dict(small_first=dict(type="SmallFirstHook", size=(224, 224), share=2 / 3))
