"""PraNet's split: ``TrainDataset/{images,masks}`` and ``TestDataset/<subset>/{images,masks}``."""

from collections.abc import Sequence

TRAIN_DIRECTORY = "TrainDataset"
TEST_DIRECTORY = "TestDataset"
PUBLISHED_COUNTS = {
    TRAIN_DIRECTORY: {1450: "PraNet"},
    "Kvasir": {100: "PraNet"},
    "CVC-ClinicDB": {62: "PraNet"},
    "CVC-300": {60: "PraNet"},
    "CVC-ColonDB": {380: "PraNet"},
    "ETIS-LaribPolypDB": {196: "PraNet"},
}


def is_split_directory(name: str) -> bool:
    """Return whether ``name`` is like ``TestDataset``, whose split applies to all it contains."""
    return name.endswith("Dataset")


def format_subset_name(parts: Sequence[str]) -> str:
    """Join path components to a subset name. Papers call ``TestDataset/Kvasir`` ``Kvasir``."""
    parents = [part for part in parts[:-1] if part != TEST_DIRECTORY]
    return "/".join([*parents, *parts[-1:]])
