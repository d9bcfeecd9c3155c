_base_ = [
    "../_base_/models/unet.py",
    "../_base_/datasets/pranet.py",
    "../_base_/schedules/ssformer_200e.py",
    "../_base_/default_runtime.py",
]
