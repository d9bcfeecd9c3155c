_base_ = [
    "../_base_/models/segformer_b2.py",
    "../_base_/datasets/sun_seg_frames.py",
    "../_base_/schedules/cmsa_net_30e.py",
    "../_base_/default_runtime.py",
]

model = dict(decode_head=dict(loss_decode=_base_.cmsa_net_loss))
