_base_ = [
    "../_base_/models/cmsa_net.py",
    "../_base_/datasets/sun_seg.py",
    "../_base_/schedules/cmsa_net_30e.py",
    "../_base_/default_runtime.py",
]
