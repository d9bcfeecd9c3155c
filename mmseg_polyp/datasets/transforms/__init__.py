"""Transforms that load, resize and augment. Images are BGR, as everywhere in mmseg."""

from .crop_to_view import CropToView
from .load_polyp_image import LoadPolypImage
from .load_polyp_mask import LoadPolypMask
from .load_resized_pair import LoadResizedPair
from .polyp_free_crop import PolypFreeCrop
from .quick_resize import QuickResize
from .random_artefacts import RandomArtefacts
from .random_border_crop import RandomBorderCrop
from .random_colour import RandomColour
from .random_morphology import RandomMorphology
from .random_warp import RandomWarp
from .smooth_resize import SmoothResize
from .stock_loaders import replace_stock_loader

__all__ = [
    "CropToView",
    "LoadPolypImage",
    "LoadPolypMask",
    "LoadResizedPair",
    "PolypFreeCrop",
    "QuickResize",
    "RandomArtefacts",
    "RandomBorderCrop",
    "RandomColour",
    "RandomMorphology",
    "RandomWarp",
    "SmoothResize",
    "replace_stock_loader",
]
