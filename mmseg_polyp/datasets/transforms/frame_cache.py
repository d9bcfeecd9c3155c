"""A cache of resized images and masks that the workers and ranks of one machine share."""

import shutil
import socket
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from multiprocessing.context import get_spawning_popen
from pathlib import Path

import numpy as np
from mmengine.dist import all_gather_object, barrier, get_world_size

from mmseg_polyp.utils.hashing import hash_to_nonzero_int


class FrameCache:
    """One entry for each of the first ``capacity`` frames of a dataset, in a memory-mapped file.

    The file is sparse and has no name, so it disappears with the last process that maps it. Unlike
    shared memory, its pages can be evicted, so a large dataset cannot exhaust the RAM. The cache
    stops growing when half of the free space of the temporary directory is used.

    Args:
        size: The (width, height) of every image and mask.
        capacity: The number of entries.
        share_across_ranks: Map one file in all ranks of a machine. In a distributed run, every
            rank must then construct the cache.
    """

    def __init__(self, size: Sequence[int], capacity: int, share_across_ranks: bool = False):
        self.size = size
        self.capacity = capacity
        if not capacity:
            return
        width, height = size
        # The key of an empty entry is 0.
        entry_dtype = np.dtype(
            [("key", "u8"), ("image", "u1", (height, width, 3)), ("mask", "u1", (height, width))],
            align=True,
        )
        self._min_free_bytes = _get_free_bytes() // 2
        self.capacity = min(capacity, self._min_free_bytes // entry_dtype.itemsize)
        is_shared = share_across_ranks and get_world_size() > 1
        self._entries = _map_temporary_file(entry_dtype, max(self.capacity, 1), is_shared)

    def __deepcopy__(self, memo: dict) -> FrameCache:
        return self

    def __reduce__(self) -> tuple:
        # Spawned processes inherit no mapping, so each would hold a full copy of the cache.
        capacity = 0 if get_spawning_popen() else self.capacity
        return FrameCache, (self.size, capacity)

    def get(self, index: int, image_path: str) -> tuple[np.ndarray, np.ndarray] | None:
        """Return copies of the (H, W, 3) image and the (H, W) mask, or None on a cache miss."""
        if index >= self.capacity or self._entries["key"][index] != hash_to_nonzero_int(image_path):
            return None
        return self._entries["image"][index].copy(), self._entries["mask"][index].copy()

    def put(self, index: int, image_path: str, image: np.ndarray, mask: np.ndarray) -> None:
        """Store an image and its mask, if entry ``index`` exists and is empty."""
        if index >= self.capacity or self._entries["key"][index]:
            return
        # Other runs may have used the space since. A write to a full disk would raise SIGBUS.
        if _get_free_bytes() < self._min_free_bytes:
            return
        self._entries["image"][index] = image
        self._entries["mask"][index] = mask
        # The key is written last, so that another process never reads a partial entry.
        self._entries["key"][index] = hash_to_nonzero_int(image_path)


def _get_free_bytes() -> int:
    return shutil.disk_usage(tempfile.gettempdir()).free


def _map_temporary_file(dtype: np.dtype, length: int, is_shared: bool) -> np.ndarray:
    """Map ``length`` zeroed entries: of this rank's file, or of its machine's first rank's."""
    with ExitStack() as stack:
        file = stack.enter_context(tempfile.NamedTemporaryFile(prefix="mmseg-polyp-frames-"))
        if not is_shared:
            return np.asarray(np.memmap(file, dtype, "r+", shape=length))
        file.truncate(length * dtype.itemsize)
        host_name = socket.gethostname()
        rank_files = all_gather_object((host_name, file.name))
        # No rank may delete its file before all ranks have opened it.
        stack.callback(barrier)
        # Containers with separate temporary directories may have the same host name.
        path = next(path for host, path in rank_files if host == host_name and Path(path).exists())
        return np.asarray(np.memmap(path, dtype, "r+", shape=length))
