Collections:
  - Name: Distillation
    README: configs/distill/README.md
Models:
  - Name: distill_dinov2-s_30e_many-hospitals-336
    In Collection: Distillation
    Config: configs/distill/distill_dinov2-s_30e_many-hospitals-336.py
  - Name: distill_mobilenetv3-l_90e_many-hospitals-256
    In Collection: Distillation
    Config: configs/distill/distill_mobilenetv3-l_90e_many-hospitals-256.py
  - Name: teacher_dinov2-l_12e_many-hospitals-336
    In Collection: Distillation
    Config: configs/distill/teacher_dinov2-l_12e_many-hospitals-336.py
