_base_ = "./split_80_10_10.py"

train_dataloader = dict(dataset=dict(data_root="data/ISIC2018"))
val_dataloader = dict(dataset=dict(data_root="data/ISIC2018"))
test_dataloader = dict(dataset=dict(data_root="data/ISIC2018"))
