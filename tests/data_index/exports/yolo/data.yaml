train: images/train
names:
  0: polyp
