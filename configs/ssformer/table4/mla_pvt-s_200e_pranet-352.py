_base_ = ["./sed_pvt-s_200e_pranet-352.py", "../../_base_/models/mla.py"]

model = _base_.mla
