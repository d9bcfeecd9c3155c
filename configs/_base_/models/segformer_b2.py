_base_ = "./mit_b2.py"

model = dict(decode_head=dict(type="SegformerHead", in_index=[0, 1, 2, 3], channels=768))
