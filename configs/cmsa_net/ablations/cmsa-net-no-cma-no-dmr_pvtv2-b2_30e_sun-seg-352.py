_base_ = "../cmsa-net_pvtv2-b2_30e_sun-seg-352.py"

model = dict(decode_head=dict(temporal=False), test_cfg=dict(dmr=None))
