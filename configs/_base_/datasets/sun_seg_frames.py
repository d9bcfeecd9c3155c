# SUN-SEG frame by frame, for image models: the same frames, augmentation and scoring.
_base_ = "./sun_seg.py"

train_dataloader = dict(batch_size=24, dataset=dict(num_references=0, num_neighbours=0))
