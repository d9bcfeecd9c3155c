_base_ = "./split_80_10_10.py"

# As in the paper, the frames of one video are in several splits. Drop cut_frames to prevent that.
source = dict(data_root="data/CVC-ClinicDB", cut_frames=True)
train_dataloader = dict(dataset=dict(**source))
val_dataloader = dict(dataset=dict(**source))
test_dataloader = dict(dataset=dict(**source))
