_base_ = [
    "../../_base_/models/mit_b2.py",
    "../../_base_/datasets/pranet.py",
    "../../_base_/schedules/ssformer_200e.py",
    "../../_base_/default_runtime.py",
]

model = dict(decode_head=dict(type="SegformerHead", in_index=[0, 1, 2, 3], channels=256))
