"""CVC-ColonDB: one directory with the image ``7.tiff``, mask ``p7.tiff`` and contour ``cp7``."""

import re

MASK_STEM_PATTERN = re.compile(r"p\d+")
CONTOUR_STEM_REGEX = r"cp\d+"
