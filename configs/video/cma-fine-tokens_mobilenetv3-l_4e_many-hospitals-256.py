# Attention on a grid of 16 x 16, where the authors' has 8 x 8 at this size.
_base_ = "./cma_mobilenetv3-l_4e_many-hospitals-256.py"

model = dict(decode_head=dict(fine_tokens=True))
