# One dataset in its publisher's layout, split by a seed into training, validation and test parts.
# If the data states splits of its own, its training split is divided. Children set data_root.
_base_ = "./pranet.py"

# groups keeps copies and neighboring frames of an image in one part.
selection = dict(split="train", groups="auto")
train_dataloader = dict(dataset=dict(**selection, cut=(0, 0.8)))
val_dataloader = _base_.test_dataloader.copy()
val_dataloader.dataset = dict(_base_.test_dataloader.dataset, **selection, cut=(0.8, 0.9))
test_dataloader = dict(dataset=dict(**selection, cut=(0.9, 1)))
val_evaluator = dict(type="PolypMetric")
