_base_ = "./pld_r18_10e_pranet-352.py"

model = dict(decode_head=dict(type="SegformerHead", in_index=[0, 1, 2, 3]))
