"""BKAI-IGH NeoPolyp: the archives extract to ``train/train/`` and ``train_gt/train_gt/``."""

from ..directory_tree import DirectoryNode


def unwrap_nested_directory(directory: DirectoryNode | None) -> DirectoryNode | None:
    """Return ``x/x`` for a ``directory`` ``x`` with no images and no other subdirectory."""
    if directory and list(directory.children) == [directory.name] and not directory.image_names:
        return directory.children[directory.name]
    return directory
