# Train on all of Kvasir-SEG, and test on all of CVC-ClinicDB.
_base_ = "./pranet.py"

train_dataloader = dict(dataset=dict(data_root="data", folder="Kvasir-SEG"))
test_dataloader = dict(dataset=dict(data_root="data", folder="CVC-ClinicDB"))
