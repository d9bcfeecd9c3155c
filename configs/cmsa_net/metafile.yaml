Collections:
  - Name: CMSA-Net
    README: configs/cmsa_net/README.md
    Paper:
      Title: "CMSA-Net: Causal Multi-scale Aggregation with Adaptive Multi-source Reference for Video Polyp Segmentation"
    Code:
      URL: https://github.com/wangtong627/CMSA-Net
Models:
  - Name: cmsa-net-no-cma-no-dmr_pvtv2-b2_30e_sun-seg-352
    In Collection: CMSA-Net
    Config: configs/cmsa_net/ablations/cmsa-net-no-cma-no-dmr_pvtv2-b2_30e_sun-seg-352.py
  - Name: cmsa-net-no-cma_pvtv2-b2_30e_sun-seg-352
    In Collection: CMSA-Net
    Config: configs/cmsa_net/ablations/cmsa-net-no-cma_pvtv2-b2_30e_sun-seg-352.py
  - Name: cmsa-net-no-dmr_pvtv2-b2_30e_sun-seg-352
    In Collection: CMSA-Net
    Config: configs/cmsa_net/ablations/cmsa-net-no-dmr_pvtv2-b2_30e_sun-seg-352.py
  - Name: cmsa-net-not-causal_pvtv2-b2_30e_sun-seg-352
    In Collection: CMSA-Net
    Config: configs/cmsa_net/ablations/cmsa-net-not-causal_pvtv2-b2_30e_sun-seg-352.py
  - Name: cmsa-net-one-reference_pvtv2-b2_30e_sun-seg-352
    In Collection: CMSA-Net
    Config: configs/cmsa_net/ablations/cmsa-net-one-reference_pvtv2-b2_30e_sun-seg-352.py
  - Name: cmsa-net-one-scale_pvtv2-b2_30e_sun-seg-352
    In Collection: CMSA-Net
    Config: configs/cmsa_net/ablations/cmsa-net-one-scale_pvtv2-b2_30e_sun-seg-352.py
  - Name: cmsa-net-concat_pvtv2-b2_30e_sun-seg-352
    In Collection: CMSA-Net
    Config: configs/cmsa_net/cmsa-net-concat_pvtv2-b2_30e_sun-seg-352.py
  - Name: cmsa-net-released_pvtv2-b2_51e_sun-seg-352
    In Collection: CMSA-Net
    Config: configs/cmsa_net/cmsa-net-released_pvtv2-b2_51e_sun-seg-352.py
  - Name: cmsa-net_pvtv2-b2_30e_sun-seg-352
    In Collection: CMSA-Net
    Config: configs/cmsa_net/cmsa-net_pvtv2-b2_30e_sun-seg-352.py
  - Name: cmsa-net_res2net50_30e_sun-seg-352
    In Collection: CMSA-Net
    Config: configs/cmsa_net/cmsa-net_res2net50_30e_sun-seg-352.py
