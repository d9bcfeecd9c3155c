"""User-supplied descriptions of a layout that is not recognized."""

from pathlib import Path
from typing import NamedTuple


class LayoutHints(NamedTuple):
    """Overrides for layout detection.

    Attributes:
        image_directory_name: The name of the directories that contain images.
        mask_directory_name: The name of the directories that contain masks.
        directory_type: Whether ambiguous subdirectories are ``"clips"`` or ``"stills"``.
        polyp_free_directories: Directories whose images are known to show no polyp.
    """

    image_directory_name: str = ""
    mask_directory_name: str = ""
    directory_type: str = ""
    polyp_free_directories: tuple[Path, ...] = ()


NO_HINTS = LayoutHints()


def format_list_command(options: str) -> str:
    """Return the command that applies hints and writes a manifest, for use in error messages.

    A dataset config has no parameters for hints, so the manifest is the fix for API users too.
    """
    return f"mmseg-polyp data list DIR {options} --out manifest.csv"
