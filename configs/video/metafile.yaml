Collections:
  - Name: Light polyp video models
    README: configs/video/README.md
Models:
  - Name: cma-feedback_mobilenetv3-l_4e_many-hospitals-256
    In Collection: Light polyp video models
    Config: configs/video/cma-feedback_mobilenetv3-l_4e_many-hospitals-256.py
  - Name: cma-fine-tokens_mobilenetv3-l_4e_many-hospitals-256
    In Collection: Light polyp video models
    Config: configs/video/cma-fine-tokens_mobilenetv3-l_4e_many-hospitals-256.py
  - Name: cma-single-frame_mobilenetv3-l_4e_many-hospitals-256
    In Collection: Light polyp video models
    Config: configs/video/cma-single-frame_mobilenetv3-l_4e_many-hospitals-256.py
  - Name: cma-stills_mobilenetv3-l_20e_many-hospitals-256
    In Collection: Light polyp video models
    Config: configs/video/cma-stills_mobilenetv3-l_20e_many-hospitals-256.py
  - Name: cma_mobilenetv3-l_4e_many-hospitals-256
    In Collection: Light polyp video models
    Config: configs/video/cma_mobilenetv3-l_4e_many-hospitals-256.py
  - Name: cma_r18_4e_clips-224
    In Collection: Light polyp video models
    Config: configs/video/cma_r18_4e_clips-224.py
