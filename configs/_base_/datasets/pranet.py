# PraNet's split with SSFormer's augmentation. It suits any data with a train and a test split.
train_dataloader = dict(
    batch_size=32,
    num_workers=8,
    persistent_workers=True,
    # It shuffles, and seeds the augmentation of each sample, so that a resumed run is identical.
    sampler=dict(type="SeededSampler"),
    collate_fn=dict(type="collate_in_blocks"),
    dataset=dict(
        type="PolypDataset",
        data_root="data/polyp",
        pipeline=[
            dict(type="LoadResizedPair", size=(352, 352), cache=2048),
            dict(type="RandomFlip", prob=0.5, direction="horizontal"),
            dict(type="RandomFlip", prob=0.5, direction="vertical"),
            dict(type="RandomWarp", prob=0.5, scale=(0.75, 1.25)),
            dict(type="RandomWarp", prob=0.5, degrees=180),
            dict(type="RandomMorphology"),
            dict(type="PackSegInputs"),
        ],
    ),
)

# The metric reads the masks itself.
test_pipeline = [
    dict(type="LoadImageFromFile"),
    dict(type="SmoothResize", size=(352, 352)),
    dict(type="PackSegInputs"),
]
# A child that changes test_pipeline repeats this assignment, for mmseg's test.py --tta.
tta_pipeline = [
    *test_pipeline[:-1],
    dict(
        type="TestTimeAug",
        transforms=[
            [
                dict(type="RandomFlip", prob=0.0),
                dict(type="RandomFlip", prob=1.0, direction="horizontal"),
                dict(type="RandomFlip", prob=1.0, direction="vertical"),
            ],
            [dict(type="PackSegInputs")],
        ],
    ),
]
test_dataloader = dict(
    batch_size=4,
    num_workers=8,
    sampler=dict(type="WholeVideoSampler"),
    batch_sampler=dict(type="LaneBatchSampler"),
    dataset=dict(
        type="PolypDataset",
        data_root="data/polyp",
        test_mode=True,
        pipeline=test_pipeline,
    ),
)
test_evaluator = dict(type="PolypMetric")
