_base_ = [
    "../_base_/models/deeplabv3plus.py",
    "../_base_/datasets/sun_seg_frames.py",
    "../_base_/schedules/cmsa_net_30e.py",
    "../_base_/default_runtime.py",
]

# The pooled branch's batch norm cannot train on a last batch of one image.
train_dataloader = dict(drop_last=True)

model = dict(decode_head=dict(loss_decode=_base_.cmsa_net_loss))
