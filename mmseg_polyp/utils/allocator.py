"""Options of glibc's allocator. They apply to the entire process, so only commands set them."""

import ctypes
import platform

# Parameters of mallopt(3).
M_TRIM_THRESHOLD = -1
M_MMAP_MAX = -4
M_ARENA_MAX = -8


def disable_malloc_trimming() -> None:
    """Prevent glibc from returning freed activations to the kernel.

    Page faults on reallocation cost up to a quarter of an iteration.
    """
    _set_malloc_option(M_MMAP_MAX, 0)
    _set_malloc_option(M_TRIM_THRESHOLD, 2**31 - 1)


def use_single_malloc_arena() -> None:
    """Share freed memory between threads. By default, each thread retains its peak allocation."""
    _set_malloc_option(M_ARENA_MAX, 1)


def _set_malloc_option(option: int, value: int) -> None:
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(option, value)
