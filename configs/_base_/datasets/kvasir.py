_base_ = "./split_80_10_10.py"

train_dataloader = dict(dataset=dict(data_root="data/Kvasir-SEG"))
val_dataloader = dict(dataset=dict(data_root="data/Kvasir-SEG"))
test_dataloader = dict(dataset=dict(data_root="data/Kvasir-SEG"))
