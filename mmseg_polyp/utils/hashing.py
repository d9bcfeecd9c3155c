"""Hash functions for identifiers, cache keys and data splits.

Checkpoints, results and splits store or depend on these digests, so they must never change.
"""

import hashlib
import json
import os
import zlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from torch import Tensor

IMAGE_CHUNK_BYTES = 4096


def hash_bytes(content: bytes, length: int = 32) -> str:
    """Return the first ``length`` hexadecimal digits of the SHA-256 digest of ``content``."""
    return hashlib.sha256(content).hexdigest()[:length]


def hash_file(path: Path) -> str:
    """Return :func:`hash_bytes` of the file at ``path``, which is read in chunks."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def hash_values(*values: Any) -> str:
    """Hash built-in ``values`` to 16 digits. The key order of a top-level mapping is ignored."""
    ordered = [sorted(value.items()) if isinstance(value, Mapping) else value for value in values]
    return hash_bytes(ascii(ordered).encode(), length=16)


def hash_json(value: Any) -> str:
    """Hash a JSON-serializable ``value`` to 8 digits. Key order is ignored at every depth."""
    return hash_bytes(json.dumps(value, sort_keys=True).encode(), length=8)


def hash_weights(state_dict: Mapping[str, Tensor]) -> str:
    """Hash the tensors of ``state_dict`` to 16 digits, independently of keys, file and device."""
    import torch

    digest = hashlib.sha256()
    for tensor in state_dict.values():
        digest.update(tensor.cpu().contiguous().flatten().view(torch.uint8).numpy().data)
    return digest.hexdigest()[:16]


def hash_to_fraction(value: str, seed: int) -> float:
    """Hash ``seed`` and ``value`` to a uniformly distributed float in [0, 1)."""
    digest = hashlib.sha256(f"{seed}:{value!a}".encode()).digest()
    return int.from_bytes(digest[:6], "big") / 2**48


def hash_to_nonzero_int(text: str) -> int:
    """Hash ``text`` to an integer in [1, 2**32], so that 0 can mark an empty cache slot."""
    return zlib.crc32(ascii(text).encode()) + 1


def hash_sample(
    image_path: Path, mask_paths: Iterable[Path], clip: str | None, name: str, has_mask: bool
) -> tuple[str, str]:
    """Identify an image and its annotation, independently of their directory.

    Args:
        image_path: The image file. Only its size and one chunk from its middle are read.
        mask_paths: The mask files, which are read in full.
        clip: The name of the clip that contains the frame.
        name: The name of the frame.
        has_mask: Whether the frame has a mask.

    Returns:
        The hash of the image alone, and the hash of all arguments.
    """
    with image_path.open("rb") as file:
        file_size = file.seek(0, os.SEEK_END)
        file.seek(file_size // 2)
        digest = hashlib.sha256(file.read(IMAGE_CHUNK_BYTES))
    image_hash = f"{digest.hexdigest()[:10]}{file_size:x}"
    for mask_path in mask_paths:
        digest.update(mask_path.read_bytes())
    digest.update(ascii((clip, name, file_size, has_mask)).encode())
    return image_hash, digest.hexdigest()[:16]
