_base_ = "./split_80_10_10.py"

train_dataloader = dict(dataset=dict(data_root="data/DSB2018/stage1_train"))
val_dataloader = dict(dataset=dict(data_root="data/DSB2018/stage1_train"))
test_dataloader = dict(dataset=dict(data_root="data/DSB2018/stage1_train"))
