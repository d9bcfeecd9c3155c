_base_ = [
    "../_base_/models/ssformer_l.py",
    "../_base_/datasets/kvasir.py",
    "../_base_/schedules/ssformer_200e.py",
    "../_base_/default_runtime.py",
]

val_cfg = dict(type="ValLoop")
