"""Compare patient ids regardless of how a person or a spreadsheet program spelled them."""

import re
import unicodedata
from functools import lru_cache

# pandas writes an integer column with empty cells as floats.
INTEGRAL_FLOAT_PATTERN = re.compile(r"(\d+)[.,]0+")
# A decimal fraction keeps its leading zeros, so that 1.01 and 1.1 differ.
TOKEN_PATTERN = re.compile(
    r"(?P<fraction>(?<=\d)\.\d+)|(?P<integer>\d+)|[^\d\s_\-\u2010-\u2015.#']+"
)
# Roboflow names every augmented copy of frame.jpg frame_jpg.rf.<hash>.jpg.
AUGMENTED_COPY_PATTERN = re.compile(r"(?P<source>.+?)(_[A-Za-z]{3,4})?\.rf\.[0-9A-Za-z]{16,}")


@lru_cache(maxsize=2**16)
def normalize_patient_id(patient: str) -> str:
    """Return a key that is equal for all spellings of ``patient``.

    Letter case, Unicode forms, invisible characters, separators, leading zeros and a float's
    trailing ``.0`` are ignored.

    Example:
        >>> normalize_patient_id("Ward_007") == normalize_patient_id("ward 7")
        True
    """
    text = unicodedata.normalize("NFKC", patient).casefold()
    text = "".join(character for character in text if unicodedata.category(character) != "Cf")
    float_match = INTEGRAL_FLOAT_PATTERN.fullmatch(text.strip())
    tokens = []
    for match in TOKEN_PATTERN.finditer(float_match[1] if float_match else text):
        if match["integer"]:
            digits = "".join(str(unicodedata.decimal(digit)) for digit in match[0])
            tokens.append(digits.lstrip("0") or "0")
        else:
            tokens.append(match[0])
    return " ".join(tokens) or patient


def parse_augmentation_source(name: str) -> str:
    """Return the name of the image of which ``name`` is an exporter's copy, or an empty string."""
    match = AUGMENTED_COPY_PATTERN.fullmatch(name.rpartition("/")[2])
    return match["source"] if match else ""
