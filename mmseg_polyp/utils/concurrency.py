"""Run decoding, scoring and writing concurrently, in bounded memory.

Threads are sufficient, because the codecs, OpenCV and SciPy release the GIL.
"""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from threading import RLock
from typing import Any

from tqdm import tqdm


def get_cpu_count() -> int:
    """Return the number of CPU cores that this process may use."""
    return os.process_cpu_count() or 1


def map_in_threads[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], thread_count: int | None = None
) -> Iterator[Result]:
    """Yield ``function(item)`` for each item, in order, prefetching results in a thread pool.

    Args:
        function: The function to call in the worker threads.
        items: The inputs, which are consumed lazily in the calling thread.
        thread_count: By default, one thread per core, with two prefetched items each. An explicit
            value prefetches one item per thread. That suits video frames, which are large and
            take a constant time.
    """
    worker_count = thread_count or get_cpu_count()
    buffer_size = thread_count or 2 * worker_count
    executor = ThreadPoolExecutor(worker_count)
    try:
        yield from executor.map(function, items, buffersize=buffer_size)
    finally:
        # After an error, no call may still be writing while the caller cleans up.
        executor.shutdown(cancel_futures=True)


class BoundedExecutor:
    """A thread pool with ordered results and backpressure, for inputs that arrive by callback.

    Use :func:`map_in_threads` if the inputs are available as an iterable.

    Args:
        thread_count: The number of worker threads. Defaults to one per core.
        max_pending: The number of uncollected calls above which :meth:`submit` blocks. Defaults
            to two per thread.
    """

    def __init__(self, thread_count: int | None = None, max_pending: int | None = None):
        thread_count = thread_count or get_cpu_count()
        self.max_pending = max_pending or 2 * thread_count
        self._executor = ThreadPoolExecutor(thread_count)
        self._pending: deque[Future] = deque()

    def submit[Result](self, function: Callable[..., Result], *args: Any) -> list[Result]:
        """Queue a call. If that exceeds ``max_pending``, wait for and return the oldest result."""
        self._pending.append(self._executor.submit(function, *args))
        if len(self._pending) > self.max_pending:
            return [self._pending.popleft().result()]
        return []

    def drain(self) -> Iterator:
        """Yield the results of all pending calls, in submission order."""
        while self._pending:
            yield self._pending.popleft().result()

    def shutdown(self) -> None:
        """Wait for the running calls, and cancel the queued ones."""
        self._executor.shutdown(cancel_futures=True)


class ProgressBar(tqdm):
    """A progress bar for a single process.

    tqdm's default lock starts a subprocess and fixes the multiprocessing start method, which
    mmengine must be able to set.
    """

    _lock = RLock()


def track_progress[Item](
    items: Iterable[Item], description: str, total: int | None = None
) -> Iterator[Item]:
    """Yield ``items``, and show a progress bar labeled ``description`` after two seconds."""
    progress_bar = ProgressBar(
        items, desc=description, total=total, leave=False, unit=" frames", mininterval=1, delay=2
    )
    return iter(progress_bar)
