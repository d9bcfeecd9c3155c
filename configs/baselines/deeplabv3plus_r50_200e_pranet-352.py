_base_ = [
    "../_base_/models/deeplabv3plus.py",
    "../_base_/datasets/pranet.py",
    "../_base_/schedules/ssformer_200e.py",
    "../_base_/default_runtime.py",
]

# The pooled branch's batch norm cannot train on a last batch of one image.
train_dataloader = dict(drop_last=True)
