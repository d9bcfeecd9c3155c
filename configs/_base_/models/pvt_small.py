_base_ = "./segmentor.py"

model = dict(
    backbone=dict(
        type="TransformersEncoder",
        family="pvt",
        depths=[3, 4, 6, 3],
        image_size=352,
        # There is a hidden state for each block, and one more after the last norm.
        out_indices=(2, 6, 12, 16),
        strides=(4, 8, 16, 32),
        init_cfg=dict(type="BackboneWeights", checkpoint="Zetatech/pvt-small-224"),
    ),
    decode_head=dict(in_channels=[64, 128, 320, 512]),
)
