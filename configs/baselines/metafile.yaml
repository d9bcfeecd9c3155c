Collections:
  - Name: Polyp baselines
    README: configs/baselines/README.md
Models:
  - Name: deeplabv3plus_r18_10e_pranet-352
    In Collection: Polyp baselines
    Config: configs/baselines/deeplabv3plus_r18_10e_pranet-352.py
  - Name: deeplabv3plus_r50_200e_pranet-352
    In Collection: Polyp baselines
    Config: configs/baselines/deeplabv3plus_r50_200e_pranet-352.py
  - Name: deeplabv3plus_r50_30e_sun-seg-352
    In Collection: Polyp baselines
    Config: configs/baselines/deeplabv3plus_r50_30e_sun-seg-352.py
  - Name: pld_r18_10e_pranet-352
    In Collection: Polyp baselines
    Config: configs/baselines/pld_r18_10e_pranet-352.py
  - Name: segformer_mit-b2_200e_pranet-352
    In Collection: Polyp baselines
    Config: configs/baselines/segformer_mit-b2_200e_pranet-352.py
  - Name: segformer_mit-b2_30e_sun-seg-352
    In Collection: Polyp baselines
    Config: configs/baselines/segformer_mit-b2_30e_sun-seg-352.py
  - Name: segformer_r18_10e_pranet-352
    In Collection: Polyp baselines
    Config: configs/baselines/segformer_r18_10e_pranet-352.py
  - Name: unet_200e_pranet-352
    In Collection: Polyp baselines
    Config: configs/baselines/unet_200e_pranet-352.py
  - Name: unet_30e_sun-seg-352
    In Collection: Polyp baselines
    Config: configs/baselines/unet_30e_sun-seg-352.py
