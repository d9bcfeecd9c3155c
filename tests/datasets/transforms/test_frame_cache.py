import tempfile
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pytest
import torch.distributed

from mmseg_polyp.datasets.transforms import frame_cache
from mmseg_polyp.datasets.transforms.frame_cache import FrameCache

IMAGE, MASK = np.full((2, 4, 3), 7, np.uint8), np.ones((2, 4), np.uint8)


@pytest.fixture(autouse=True)
def temporary_directory(monkeypatch, tmp_path):
    directory = tmp_path / "temporary"
    directory.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(directory))
    return directory


def exchange_entries(rank):
    store = torch.distributed.FileStore(str(Path("store").absolute()), 2)
    torch.distributed.init_process_group("gloo", store=store, rank=rank, world_size=2)
    cache = FrameCache((4, 2), capacity=2, share_across_ranks=True)
    cache.put(rank, f"{rank}.png", IMAGE + rank, MASK)
    torch.distributed.barrier()
    image, _ = cache.get(1 - rank, f"{1 - rank}.png")
    assert (image == IMAGE + 1 - rank).all()


@pytest.mark.skipif(torch.cuda.is_available(), reason="a forked rank cannot use CUDA")
def test_ranks_share_the_entries_and_leave_no_file(temporary_directory, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    context = get_context("fork")
    ranks = [context.Process(target=exchange_entries, args=[rank], daemon=True) for rank in (0, 1)]
    for process in ranks:
        process.start()
    for process in ranks:
        process.join(timeout=60)
    assert [process.exitcode for process in ranks] == [0, 0]
    assert not list(temporary_directory.iterdir())


def test_cache_holds_the_last_frame_of_sun_seg(monkeypatch):
    monkeypatch.setattr(frame_cache, "_get_free_bytes", lambda: 20 * 10**9)
    cache = FrameCache((352, 352), capacity=19_544)
    cache.put(19_543, "a.png", np.uint8(7), np.uint8(1))
    image, mask = cache.get(19_543, "a.png")
    assert (image.min(), mask.min()) == (7, 1)


def test_cache_stops_growing_when_half_of_the_free_space_is_used(monkeypatch):
    monkeypatch.setattr(frame_cache, "_get_free_bytes", lambda: 1000)
    cache = FrameCache((4, 2), capacity=2)
    cache.put(0, "0.png", IMAGE, MASK)
    monkeypatch.setattr(frame_cache, "_get_free_bytes", lambda: 499)
    cache.put(1, "1.png", IMAGE, MASK)
    assert cache.get(0, "0.png") is not None
    assert cache.get(1, "1.png") is None
