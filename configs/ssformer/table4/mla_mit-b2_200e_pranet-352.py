_base_ = ["./sed_mit-b2_200e_pranet-352.py", "../../_base_/models/mla.py"]

model = _base_.mla
