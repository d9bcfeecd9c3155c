# SUN-SEG with CMSA-Net's augmentation. It suits any other clips, with or without stills.
_base_ = "./pranet.py"

train_dataloader = dict(
    batch_size=4,
    collate_fn=dict(type="flatten_clips"),
    dataset=dict(
        type="SUNSEGDataset",
        data_root="data/SUN-SEG",
        pipeline=[
            # The cache holds all 19,544 training frames, in 9.7 GB.
            dict(type="LoadResizedPair", size=(352, 352), cache=20000),
            dict(type="RandomBorderCrop", border=20),
            dict(type="RandomFlip", prob=0.5),
            dict(type="RandomWarp", prob=0.5, degrees=25),
            dict(type="PackSegInputs"),
        ],
    ),
)
test_dataloader = dict(
    batch_size=32,
    dataset=dict(type="SUNSEGDataset", data_root="data/SUN-SEG"),
)
