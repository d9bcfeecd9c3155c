"""Write outputs without overwriting or corrupting existing files."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout

from mmseg_polyp.errors import PolypError

from .images import write_encoded_image, write_image
from .mask_png import encode_mask

LOCK_FILE_NAME = ".lock"
STAGING_DIRECTORY_NAME = ".partial"


def require_empty_directory(directory: Path) -> None:
    """Raise unless ``directory`` is absent or empty, so that results of two runs never mix."""
    if not directory.exists():
        return
    # A killed command leaves these two behind.
    ignored_names = {LOCK_FILE_NAME, STAGING_DIRECTORY_NAME}
    if not directory.is_dir() or {path.name for path in directory.iterdir()} - ignored_names:
        raise PolypError(f"{directory} is not an empty directory: choose a new one, or remove it")


def require_new_path(path: Path) -> None:
    """Raise if ``path`` exists, because it may be an input."""
    if path.exists():
        raise PolypError(f"{path} already exists: choose another name, or remove it")


def require_replaceable(path: Path, signature: bytes) -> None:
    """Raise unless ``path`` is absent, an empty file, or a file that starts with ``signature``."""
    if path.is_file():
        with path.open("rb") as file:
            if file.read(len(signature)) in (signature, b""):
                return
    require_new_path(path)


def find_unused_path(base_path: Path) -> Path:
    """Return the first of ``base_path``, ``base_path-2``, ... that does not exist."""
    path = base_path
    index = 2
    while path.exists():
        path = base_path.with_name(f"{base_path.name}-{index}")
        index += 1
    return path


@contextmanager
def create_output_directory(directory: Path) -> Iterator[Path]:
    """Create and lock ``directory``, which must be empty both before and after locking."""
    require_empty_directory(directory)
    with lock_directory(directory):
        require_empty_directory(directory)
        yield directory


@contextmanager
def lock_directory(directory: Path) -> Iterator[None]:
    """Create ``directory`` and lock it exclusively. The OS unlocks it if the process is killed."""
    try:
        directory.mkdir(parents=True, exist_ok=True)
        lock = FileLock(directory / LOCK_FILE_NAME).acquire(blocking=False)
    except Timeout as error:
        raise PolypError(
            f"another command is using {directory}: wait, or choose another directory"
        ) from error
    except OSError as error:
        raise PolypError(
            f"cannot write in {directory} ({error.strerror}): choose another output directory"
        ) from error
    with lock:
        try:
            yield
        finally:
            with suppress(OSError):
                (directory / LOCK_FILE_NAME).unlink()


@contextmanager
def populate_directory_atomically(directory: Path) -> Iterator[Path]:
    """Create and lock the empty ``directory``, and yield a hidden staging directory inside it.

    On success, the staged entries move into ``directory``. If the context raises, ``directory`` is
    rolled back. If the process is killed, only hidden entries remain, which no command reads.
    """
    existed = directory.exists()
    staging_directory = directory.absolute() / STAGING_DIRECTORY_NAME
    with create_output_directory(directory):
        try:
            shutil.rmtree(staging_directory, ignore_errors=True)
            staging_directory.mkdir()
            yield staging_directory
            for path in list(staging_directory.iterdir()):
                path.move_into(directory)
            staging_directory.rmdir()
        except BaseException:
            shutil.rmtree(directory, ignore_errors=True)
            if existed:
                directory.mkdir(exist_ok=True)
            raise


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which is synced to disk and renamed to ``path`` on success."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        yield temporary_path
        with temporary_path.open("r+b") as file:
            os.fsync(file.fileno())
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    """Write ``text`` atomically as UTF-8."""
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(text, encoding="utf-8", errors="backslashreplace", newline="")


def write_mask(output_directory: Path, name: str, mask: np.ndarray) -> None:
    """Write an (H, W) boolean ``mask`` to ``masks/<name>.png``, with the values 0 and 255."""
    # Most frames of a procedure have an empty mask.
    content = encode_mask(mask) if mask.any() else _encode_empty_mask(mask.shape)
    write_encoded_image(output_directory / "masks" / f"{name}.png", content)


def write_probability_map(output_directory: Path, name: str, probabilities: np.ndarray) -> Path:
    """Write (H, W) uint8 ``probabilities`` to ``probabilities/<name>.png``, and return the path."""
    path = output_directory / "probabilities" / f"{name}.png"
    write_image(path, probabilities)
    return path


@lru_cache(4)
def _encode_empty_mask(shape: tuple[int, int]) -> bytes:
    return encode_mask(np.zeros(shape, bool))
