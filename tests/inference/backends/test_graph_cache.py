import os
from pathlib import Path

import pytest
from helpers import generate_frames

from mmseg_polyp import PolypInferencer
from mmseg_polyp.checkpoint import ModelMetadata
from mmseg_polyp.inference.backends.graph_cache import MAX_ENTRY_COUNT, GraphCacheEntry
from mmseg_polyp.inference.onnx import OnnxGraph, tracing

GRAPH = OnnxGraph(b"first line\nsecond line", ModelMetadata({}, pipeline=[], threshold=0.5))


@pytest.fixture(autouse=True)
def use_empty_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))


def test_entry_is_invalidated_by_source_file_change():
    source_path = Path("head.py")
    source_path.write_text("scale = 1")
    GraphCacheEntry("key").write(GRAPH, [source_path])
    assert GraphCacheEntry("key").read() == GRAPH
    source_path.write_text("scale = 2")
    assert GraphCacheEntry("key").read() is None


def test_least_recently_used_entry_is_evicted():
    entries = [GraphCacheEntry(index) for index in range(MAX_ENTRY_COUNT)]
    for timestamp, entry in enumerate(entries):
        entry.write(GRAPH, [])
        os.utime(entry.path, (timestamp, timestamp))
    entries[0].read()
    GraphCacheEntry("new").write(GRAPH, [])
    assert [entry for entry in entries if not entry.path.exists()] == [entries[1]]


def test_cache_state_does_not_affect_logits(pld_work_dir, monkeypatch, tmp_path):
    [frame] = generate_frames(1)
    traced_models = []
    trace_network = tracing.trace_network

    def record_trace(*args):
        # Tracing is slow, so later calls reuse the first result.
        traced_models.append(traced_models[0] if traced_models else trace_network(*args))
        return traced_models[-1]

    def compute_logits():
        return PolypInferencer(pld_work_dir, backend="openvino")(frame).logits

    monkeypatch.setattr(tracing, "trace_network", record_trace)
    expected = compute_logits()
    assert compute_logits().equal(expected)
    assert len(traced_models) == 1

    [entry_path] = tmp_path.glob("mmseg_polyp/*.graph")
    entry_path.write_bytes(entry_path.read_bytes()[:-1000] + bytes(1000))
    assert compute_logits().equal(expected)
    assert len(traced_models) == 2

    # A file in place of the cache directory makes the cache unwritable.
    monkeypatch.setenv("XDG_CACHE_HOME", str(entry_path))
    assert compute_logits().equal(expected)
