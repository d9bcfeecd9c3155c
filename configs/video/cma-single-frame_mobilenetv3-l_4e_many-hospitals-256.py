# The same network and clips, but no frame sees another.
_base_ = "./cma_mobilenetv3-l_4e_many-hospitals-256.py"

model = dict(decode_head=dict(temporal=False))
