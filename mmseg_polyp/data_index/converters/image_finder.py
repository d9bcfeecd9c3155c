"""Find the local file of an image that an annotation names by a path on another machine."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from urllib.parse import unquote, urlsplit

from mmseg_polyp.errors import DatasetError
from mmseg_polyp.fileio.directories import IMAGE_SUFFIXES, list_images

# Label Studio prepends a random id to the name of each uploaded or downloaded file.
UPLOAD_PREFIX_PATTERN = re.compile(r"^[0-9a-f]{8}(-|__)")
LOCAL_FILES_URL = "/data/local-files/?d="


class ImageFinder:
    """Resolves stated image paths. It only reads the local file system, also for a URL.

    Args:
        annotation_path: The annotation file, next to or above which images are searched.
        image_directory: If set, the only directory that is searched.
    """

    def __init__(self, annotation_path: Path, image_directory: Path | None):
        base_directory = annotation_path.resolve().parent
        self._roots = [image_directory] if image_directory else [base_directory]
        if not image_directory:
            self._roots.append(base_directory.parent)
        self._has_image_directory = bool(image_directory)
        self._listings: dict[Path, dict[str, list[Path]]] = {}
        self._stated_paths: dict[Path, PurePosixPath] = {}

    def find_image(self, stated_path: str, subset: str = "") -> tuple[str, Path | None]:
        """Return the relative name, without a suffix, and the file of the image ``stated_path``.

        The longest trailing part of ``stated_path`` that exists is used.

        Args:
            stated_path: A path or a URL, with or without a suffix.
            subset: The subdirectory in which COCO and CVAT keep the images of a subset.
        """
        path = _parse_stated_path(stated_path)
        directories = [
            root / subdirectory
            for root in self._roots
            for subdirectory in (f"images/{subset}", subset, "", "images")
        ]
        parts = path.parts
        # Without image_directory, a relative path must exist in full: frames of different videos
        # often have the same file name.
        can_shorten = self._has_image_directory or path.is_absolute() or ".." in parts
        for file_name in dict.fromkeys([path.name, UPLOAD_PREFIX_PATTERN.sub("", path.name)]):
            for start in range(len(parts) if can_shorten else 1):
                relative_path = PurePosixPath(*parts[start:-1], file_name)
                parents = [directory / relative_path.parent for directory in directories]
                image_path = self.find_file(parents, file_name)
                if not image_path:
                    continue
                previous_path = self._stated_paths.setdefault(image_path, path)
                if previous_path != path:
                    raise DatasetError(
                        f"{previous_path} and {path} both match {image_path}: keep the images in "
                        "the directories that the annotations name"
                    )
                # Directories of a relative path may state the split, the patient or the clip.
                name = relative_path if path.is_absolute() else path.with_name(file_name)
                return _remove_suffix(name), image_path
        return _remove_suffix(path), None

    def find_file(self, directories: Sequence[Path], name: str) -> Path | None:
        """Return the first image in ``directories`` whose file name or stem is ``name``."""
        for directory in directories:
            paths = self._list_images(directory).get(unicodedata.normalize("NFC", name), [])
            if len(paths) > 1:
                raise DatasetError(f"the image {name} may be {paths[0]} or {paths[1].name}")
            if paths:
                return paths[0]
        return None

    def _list_images(self, directory: Path) -> dict[str, list[Path]]:
        """Map both the file name and the stem of each image in ``directory`` to its path."""
        if directory not in self._listings:
            listing = self._listings[directory] = defaultdict(list)
            for path in list_images(directory) if directory.is_dir() else ():
                for name in (path.name, path.stem):
                    listing[unicodedata.normalize("NFC", name)].append(path)
        return self._listings[directory]


def _parse_stated_path(stated_path: str) -> PurePosixPath:
    """Parse a path or a URL. A location on another machine becomes an absolute path."""
    text = stated_path.replace("\\", "/")
    if LOCAL_FILES_URL in text:
        text = "/" + unquote(text.partition(LOCAL_FILES_URL)[2])
    elif "://" in text or text.startswith("/data/upload/"):
        text = unquote(urlsplit(text).path)
    path = PurePosixPath(re.sub(r"^[A-Za-z]:/", "/", text))
    if not path.name:
        raise ValueError(f"the image path {stated_path!r} has no file name")
    return path


def _remove_suffix(path: PurePosixPath) -> str:
    return str(path.with_suffix("") if path.suffix.lower() in IMAGE_SUFFIXES else path)
