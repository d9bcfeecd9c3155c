"""A disk cache of traced graphs and compiled models. No torch.

Tracing needs torch and up to half a minute, and compiling takes a third of a short job.
"""

import json
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path

from mmseg_polyp import __version__
from mmseg_polyp.checkpoint.metadata import ModelMetadata
from mmseg_polyp.fileio.outputs import write_atomically
from mmseg_polyp.utils.hashing import hash_bytes, hash_file

from ..onnx.graph import OnnxGraph

MAX_ENTRY_COUNT = 8


class CacheFile:
    """A file in the user's cache directory: a line with a checksum, followed by the payload.

    The ``MAX_ENTRY_COUNT`` most recently used files of each suffix are kept.

    Args:
        suffix: The suffix of the file, which names the type of its payload.
        *key: Values that identify the payload.
    """

    def __init__(self, suffix: str, *key: object):
        # Another installation may define other layers, in source files of its own.
        key_hash = hash_bytes(ascii((__version__, __file__, key)).encode())
        self.path = user_cache_path("mmseg_polyp", appauthor=False) / f"{key_hash}{suffix}"

    def read_payload(self) -> bytes | None:
        """Return the payload, or None if the file is missing or damaged."""
        try:
            with self.path.open("rb") as file:
                checksum, payload = file.readline(), file.read()
        except OSError:
            return None
        if checksum != f"{hash_bytes(payload)}\n".encode():
            return None
        # Eviction goes by modification time.
        with suppress(OSError):
            self.path.touch()
        return payload

    def write_payload(self, payload: bytes) -> None:
        """Store ``payload``. A read-only cache is not an error."""
        with suppress(OSError):
            with write_atomically(self.path) as temporary_path:
                temporary_path.write_bytes(f"{hash_bytes(payload)}\n".encode() + payload)
            paths = sorted(self.path.parent.glob(f"*{self.path.suffix}"), key=os.path.getmtime)
            for stale_path in paths[:-MAX_ENTRY_COUNT]:
                stale_path.unlink()


class GraphCacheEntry(CacheFile):
    """The cache file of one graph.

    The payload has a line each for the metadata and the hashes of the source files that produced
    the graph, followed by the graph. An entry whose source files have changed is a cache miss.

    Args:
        *key: Values that identify the graph, such as the model file's hash and the input size.
    """

    def __init__(self, *key: object):
        super().__init__(".graph", *key)

    def read(self) -> OnnxGraph | None:
        """Return the cached graph, or None on a cache miss."""
        payload = self.read_payload()
        if payload is None:
            return None
        try:
            metadata_json, source_hashes_json, content = payload.split(b"\n", 2)
            for source_file, stored_hash in json.loads(source_hashes_json).items():
                if hash_file(Path(source_file)) != stored_hash:
                    return None
            return OnnxGraph(content, ModelMetadata.from_json(metadata_json.decode()))
        except OSError, ValueError:
            return None

    def write(self, graph: OnnxGraph, source_files: Iterable[Path]) -> None:
        """Store ``graph``, which ``source_files`` produced."""
        source_hashes_json = json.dumps({str(path): hash_file(path) for path in source_files})
        header = f"{graph.metadata.to_json()}\n{source_hashes_json}\n"
        self.write_payload(header.encode() + graph.content)
