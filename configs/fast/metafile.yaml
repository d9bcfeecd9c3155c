Collections:
  - Name: Fast polyp recipe
    README: configs/fast/README.md
Models:
  - Name: pld_dinov2-s_24e_pranet-336
    In Collection: Fast polyp recipe
    Config: configs/fast/pld_dinov2-s_24e_pranet-336.py
