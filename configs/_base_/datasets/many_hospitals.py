# data/polyp and data/PolypGen together: PraNet's split, five more hospitals, and their videos.
_base_ = "./pranet.py"

augmentation = [
    dict(type="PolypFreeCrop", prob=0.1),
    dict(type="RandomFlip", prob=0.75, direction=["horizontal", "vertical", "diagonal"]),
    dict(type="RandomWarp", prob=0.75, degrees=180, scale=(0.6, 1.5), shift=0.12, fill=0),
    dict(type="RandomColour", prob=0.8),
    dict(
        type="RandomArtefacts", prob=0.3, kinds=["blur", "blur", "glare", "bubbles"], strength=0.3
    ),
    dict(type="PackSegInputs"),
]
# The 870 frames of the training videos show only four procedures.
train_dataloader = dict(dataset=dict(data_root="data", weight={"*sequences": 0.5}))
test_dataloader = dict(dataset=dict(data_root="data"))
