_base_ = "./segmentor.py"

# Small enough to learn generated data from scratch, in a minute.
model = dict(
    backbone=dict(type="ResNet", depth=18, stem_channels=16, base_channels=16),
    decode_head=dict(in_channels=[16, 32, 64, 128], channels=16),
)
