_base_ = [
    "../../_base_/models/pvt_small.py",
    "../../_base_/datasets/pranet.py",
    "../../_base_/schedules/ssformer_200e.py",
    "../../_base_/default_runtime.py",
]

model = dict(decode_head=dict(type="PLDHead", channels=256, align_logits=True))
