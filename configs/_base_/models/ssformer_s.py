_base_ = "./mit_b2.py"

model = dict(decode_head=dict(type="PLDHead", channels=256, align_logits=True))
