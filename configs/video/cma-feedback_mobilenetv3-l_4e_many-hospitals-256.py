# The decoder also sees the last frame's prediction.
_base_ = "./cma_mobilenetv3-l_4e_many-hospitals-256.py"

model = dict(decode_head=dict(feedback=True))
