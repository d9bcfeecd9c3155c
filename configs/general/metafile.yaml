Collections:
  - Name: General polyp models
    README: configs/general/README.md
Models:
  - Name: finetune-accurate
    In Collection: General polyp models
    Config: configs/general/finetune-accurate.py
  - Name: finetune-realtime
    In Collection: General polyp models
    Config: configs/general/finetune-realtime.py
  - Name: pld_dinov2-s_30e_many-hospitals-336
    In Collection: General polyp models
    Config: configs/general/pld_dinov2-s_30e_many-hospitals-336.py
  - Name: pld_mobilenetv3-l_60e_many-hospitals-256
    In Collection: General polyp models
    Config: configs/general/pld_mobilenetv3-l_60e_many-hospitals-256.py
  - Name: pld-peak_dinov2-s_2e_many-hospitals-336
    In Collection: General polyp models
    Config: configs/general/pld-peak_dinov2-s_2e_many-hospitals-336.py
  - Name: pld-peak_mobilenetv3-l_3e_many-hospitals-256
    In Collection: General polyp models
    Config: configs/general/pld-peak_mobilenetv3-l_3e_many-hospitals-256.py
