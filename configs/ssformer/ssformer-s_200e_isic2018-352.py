_base_ = [
    "../_base_/models/ssformer_s.py",
    "../_base_/datasets/isic2018.py",
    "../_base_/schedules/ssformer_200e.py",
    "../_base_/default_runtime.py",
]

val_cfg = dict(type="ValLoop")
