"""ISIC 2018: ``ISIC2018_Task1-2_Training_Input/`` and ``ISIC2018_Task1_Training_GroundTruth/``."""

PUBLISHED_COUNTS = {"ISIC2018": {2594: "whole"}}
IMAGE_DIRECTORY_PREFIX_REGEX = r"ISIC\d+_Task1-2_"
MASK_DIRECTORY_PREFIX_REGEX = r"ISIC\d+_Task1_"
SUPERPIXEL_STEM_REGEX = r".+_superpixels"
