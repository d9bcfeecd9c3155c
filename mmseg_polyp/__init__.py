"""Polyp segmentation for MMSegmentation.

Importing this package imports neither torch nor mmseg. Import ``mmseg_polyp.plugin`` to register
the components with mmseg.
"""

import warnings
from typing import TYPE_CHECKING

from mmseg_polyp.utils.lazy_imports import create_lazy_getattr

if TYPE_CHECKING:
    from mmseg_polyp.inference.inferencer import PolypInferencer

__version__ = "0.3.0"
__all__ = ["PolypInferencer", "__version__"]
__getattr__ = create_lazy_getattr(__name__, {"PolypInferencer": ".inference.inferencer"})

# On every import, mmcv warns that its compiled operators are missing. This package uses none.
warnings.filterwarnings("ignore", message="Fail to import ``MultiScaleDeformableAttention")
