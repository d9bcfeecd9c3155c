_base_ = "./resnet18.py"

model = dict(
    decode_head=dict(type="CMAHead", mid_channels=[32, 64, 128], loss_decode=_base_.cmsa_net_loss),
    test_cfg=dict(dmr=dict()),
)
