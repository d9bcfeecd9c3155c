Collections:
  - Name: SSFormer
    README: configs/ssformer/README.md
    Paper:
      Title: "Stepwise Feature Fusion: Local Guides Global"
    Code:
      URL: https://github.com/Qiming-Huang/ssformer
Models:
  - Name: ssformer-l_200e_clinicdb-352
    In Collection: SSFormer
    Config: configs/ssformer/ssformer-l_200e_clinicdb-352.py
  - Name: ssformer-l_200e_clinicdb-to-kvasir-352
    In Collection: SSFormer
    Config: configs/ssformer/ssformer-l_200e_clinicdb-to-kvasir-352.py
  - Name: ssformer-l_200e_dsb2018-352
    In Collection: SSFormer
    Config: configs/ssformer/ssformer-l_200e_dsb2018-352.py
  - Name: ssformer-l_200e_isic2018-352
    In Collection: SSFormer
    Config: configs/ssformer/ssformer-l_200e_isic2018-352.py
  - Name: ssformer-l_200e_kvasir-352
    In Collection: SSFormer
    Config: configs/ssformer/ssformer-l_200e_kvasir-352.py
  - Name: ssformer-l_200e_kvasir-to-clinicdb-352
    In Collection: SSFormer
    Config: configs/ssformer/ssformer-l_200e_kvasir-to-clinicdb-352.py
  - Name: ssformer-l_200e_pranet-352
    In Collection: SSFormer
    Config: configs/ssformer/ssformer-l_200e_pranet-352.py
  - Name: ssformer-s_200e_clinicdb-352
    In Collection: SSFormer
    Config: configs/ssformer/ssformer-s_200e_clinicdb-352.py
  - Name: ssformer-s_200e_clinicdb-to-kvasir-352
    In Collection: SSFormer
    Config: configs/ssformer/ssformer-s_200e_clinicdb-to-kvasir-352.py
  - Name: ssformer-s_200e_dsb2018-352
    In Collection: SSFormer
    Config: configs/ssformer/ssformer-s_200e_dsb2018-352.py
  - Name: ssformer-s_200e_isic2018-352
    In Collection: SSFormer
    Config: configs/ssformer/ssformer-s_200e_isic2018-352.py
  - Name: ssformer-s_200e_kvasir-352
    In Collection: SSFormer
    Config: configs/ssformer/ssformer-s_200e_kvasir-352.py
  - Name: ssformer-s_200e_kvasir-to-clinicdb-352
    In Collection: SSFormer
    Config: configs/ssformer/ssformer-s_200e_kvasir-to-clinicdb-352.py
  - Name: ssformer-s_200e_pranet-352
    In Collection: SSFormer
    Config: configs/ssformer/ssformer-s_200e_pranet-352.py
  - Name: mla_cvt-13_200e_pranet-352
    In Collection: SSFormer
    Config: configs/ssformer/table4/mla_cvt-13_200e_pranet-352.py
  - Name: mla_mit-b2_200e_pranet-352
    In Collection: SSFormer
    Config: configs/ssformer/table4/mla_mit-b2_200e_pranet-352.py
  - Name: mla_pvt-s_200e_pranet-352
    In Collection: SSFormer
    Config: configs/ssformer/table4/mla_pvt-s_200e_pranet-352.py
  - Name: pld-add_cvt-13_200e_pranet-352
    In Collection: SSFormer
    Config: configs/ssformer/table4/pld-add_cvt-13_200e_pranet-352.py
  - Name: pld-add_mit-b2_200e_pranet-352
    In Collection: SSFormer
    Config: configs/ssformer/table4/pld-add_mit-b2_200e_pranet-352.py
  - Name: pld-add_pvt-s_200e_pranet-352
    In Collection: SSFormer
    Config: configs/ssformer/table4/pld-add_pvt-s_200e_pranet-352.py
  - Name: pld-cat_cvt-13_200e_pranet-352
    In Collection: SSFormer
    Config: configs/ssformer/table4/pld-cat_cvt-13_200e_pranet-352.py
  - Name: pld-cat_mit-b2_200e_pranet-352
    In Collection: SSFormer
    Config: configs/ssformer/table4/pld-cat_mit-b2_200e_pranet-352.py
  - Name: pld-cat_pvt-s_200e_pranet-352
    In Collection: SSFormer
    Config: configs/ssformer/table4/pld-cat_pvt-s_200e_pranet-352.py
  - Name: sed_cvt-13_200e_pranet-352
    In Collection: SSFormer
    Config: configs/ssformer/table4/sed_cvt-13_200e_pranet-352.py
  - Name: sed_mit-b2_200e_pranet-352
    In Collection: SSFormer
    Config: configs/ssformer/table4/sed_mit-b2_200e_pranet-352.py
  - Name: sed_pvt-s_200e_pranet-352
    In Collection: SSFormer
    Config: configs/ssformer/table4/sed_pvt-s_200e_pranet-352.py
