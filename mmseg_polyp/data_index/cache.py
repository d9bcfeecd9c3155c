"""A cache that lets one run index, validate and hash its data once."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from pathlib import Path
from typing import Any

from .records import DataIndex

_active_cache: ContextVar[dict[Hashable, Any] | None] = ContextVar("data_cache", default=None)


@contextmanager
def cache_data_index() -> Iterator[None]:
    """Cache indexes, file validation and frame hashes for the duration of the context.

    Nothing is cached outside the context, so a file that changes between two runs is read again.
    Nested contexts share the cache of the outermost one.

    Example:
        >>> with cache_data_index():
        ...     train_frames = FrameSelection("data/PolypGen").select_frames().frames
        ...     val_frames = FrameSelection("data/PolypGen", split="val").select_frames().frames
    """
    if _active_cache.get() is not None:
        yield
        return
    token = _active_cache.set({})
    try:
        yield
    finally:
        _active_cache.reset(token)


def cache_result[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Memoize ``function`` inside :func:`cache_data_index`. Exceptions are not cached.

    The arguments must be hashable, and the result immutable.
    """

    @wraps(function)
    def call_with_cache(*args: P.args, **kwargs: P.kwargs) -> R:
        cache = _active_cache.get()
        if cache is None:
            return function(*args, **kwargs)
        key = (function, args, *kwargs.items())
        if key not in cache:
            cache[key] = function(*args, **kwargs)
        return cache[key]

    return call_with_cache


def get_or_build_index(key: Hashable, build_index: Callable[[], DataIndex]) -> DataIndex:
    """Return the index for ``key``, calling ``build_index`` unless the active cache has it.

    Callers modify records, so each one receives its own copy.
    """
    cache = _active_cache.get()
    if cache is None:
        return build_index()
    # The key may contain relative paths.
    cache_key = (Path.cwd(), key)
    if cache_key not in cache:
        cache[cache_key] = build_index()
    return cache[cache_key].copy()
