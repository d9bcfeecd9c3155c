_base_ = "./segmentor.py"

model = dict(
    backbone=dict(
        type="TimmEncoder",
        name="pvt_v2_b2",
        init_cfg=dict(type="BackboneWeights", checkpoint="timm/pvt_v2_b2.in1k"),
    ),
    decode_head=dict(
        type="CMAHead",
        in_channels=[128, 320, 512],
        loss_decode=_base_.cmsa_net_loss,
    ),
    test_cfg=dict(dmr=dict(semantic_cooldown=5, confidence_cooldown=1, max_similarity=0.98)),
)
