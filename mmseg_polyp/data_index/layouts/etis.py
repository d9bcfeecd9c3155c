"""ETIS: the image ``ETIS-LaribPolypDB/7.tif`` has the mask ``Ground Truth/p7.tif``."""

# In PraNet's split, this is the name of the entire subset instead.
IMAGE_DIRECTORY = "ETIS-LaribPolypDB"
MASK_PREFIX_REGEX = r"^p(?=\d+$)"
