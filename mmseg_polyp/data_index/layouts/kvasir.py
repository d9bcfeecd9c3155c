"""Kvasir-SEG: ``images/`` and ``masks/``, with 25-character identifiers as file names."""

import re

PUBLISHED_COUNTS = {"Kvasir-SEG": {1000: "whole"}}
FRAME_NAME_PATTERN = re.compile(r"c[jk][a-z0-9]{23}")
