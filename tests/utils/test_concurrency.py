import subprocess
import sys
import threading
import time
from itertools import count

import pytest

from mmseg_polyp.utils.concurrency import BoundedExecutor, map_in_threads


def test_map_in_threads_preserves_order():
    assert list(map_in_threads(str, range(50), thread_count=3)) == list(map(str, range(50)))


def test_map_in_threads_prefetches_one_item_per_thread():
    items = count()
    results = map_in_threads(str, items, thread_count=2)
    assert next(results) == "0"
    assert next(items) == 3
    results.close()


def test_map_in_threads_waits_for_running_calls_after_error():
    started = threading.Event()
    finished = threading.Event()

    def process_item(index):
        if index == 0:
            started.wait(timeout=10)
            raise ValueError("item 0")
        started.set()
        time.sleep(0.05)
        finished.set()

    with pytest.raises(ValueError, match="item 0"):
        list(map_in_threads(process_item, range(2), thread_count=2))
    assert finished.is_set()


def test_bounded_executor_returns_oldest_result_above_max_pending():
    executor = BoundedExecutor(thread_count=1, max_pending=2)
    assert [executor.submit(str, index) for index in range(4)] == [[], [], ["0"], ["1"]]
    assert list(executor.drain()) == ["2", "3"]
    executor.shutdown()


def test_track_progress_does_not_set_multiprocessing_start_method():
    script = (
        "import multiprocessing; from mmseg_polyp.utils.concurrency import track_progress;"
        "list(track_progress('ab', '')); print(multiprocessing.get_start_method(allow_none=True))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "None\n"
