# Train on all of CVC-ClinicDB, and test on all of Kvasir-SEG.
_base_ = "./pranet.py"

train_dataloader = dict(dataset=dict(data_root="data", folder="CVC-ClinicDB"))
test_dataloader = dict(dataset=dict(data_root="data", folder="Kvasir-SEG"))
