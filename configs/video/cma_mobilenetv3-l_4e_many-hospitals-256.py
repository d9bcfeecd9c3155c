# CMA with DMR. Set load_from to the work_dir of its base.
_base_ = "./cma-stills_mobilenetv3-l_20e_many-hospitals-256.py"

train_dataloader = dict(
    batch_size=8,
    collate_fn=dict(type="flatten_clips"),
    # A clip has six frames, so an epoch shows about 1,000 frames of video and as many stills.
    dataset=dict(type="SUNSEGDataset", weight={"*sequences": 0.2, "*": 0.35}),
)
optim_wrapper = dict(optimizer=dict(lr=4e-4))
train_cfg = dict(max_epochs=4)
_base_.default_hooks.pop("small_first")
