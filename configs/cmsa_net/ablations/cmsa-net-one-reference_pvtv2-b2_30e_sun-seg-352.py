_base_ = "../cmsa-net_pvtv2-b2_30e_sun-seg-352.py"

model = dict(decode_head=dict(num_references=1))
train_dataloader = dict(dataset=dict(num_references=1))
