"""Image and clip datasets, with their transforms, samplers and collate functions."""

from .collate import collate_in_blocks, flatten_clips
from .polyp import PolypDataset
from .samplers import LaneBatchSampler, SeededSampler, WholeVideoSampler
from .seeded_dataset import SeededDataset
from .stacked_batch import StackedBatch
from .sun_seg import SUNSEGDataset
from .transforms import (
    CropToView,
    LoadPolypImage,
    LoadPolypMask,
    LoadResizedPair,
    PolypFreeCrop,
    QuickResize,
    RandomArtefacts,
    RandomBorderCrop,
    RandomColour,
    RandomMorphology,
    RandomWarp,
    SmoothResize,
)

__all__ = [
    "CropToView",
    "LaneBatchSampler",
    "LoadPolypImage",
    "LoadPolypMask",
    "LoadResizedPair",
    "PolypDataset",
    "PolypFreeCrop",
    "QuickResize",
    "RandomArtefacts",
    "RandomBorderCrop",
    "RandomColour",
    "RandomMorphology",
    "RandomWarp",
    "SUNSEGDataset",
    "SeededDataset",
    "SeededSampler",
    "SmoothResize",
    "StackedBatch",
    "WholeVideoSampler",
    "collate_in_blocks",
    "flatten_clips",
]
