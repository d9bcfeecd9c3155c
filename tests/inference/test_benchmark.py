import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from helpers import run_command

from mmseg_polyp import PolypInferencer
from mmseg_polyp.inference import benchmark

CUSTOM_MODULE = """
from mmseg.registry import MODELS

from mmseg_polyp.models import PLDHead


@MODELS.register_module()
class BenchmarkCustomHead(PLDHead):
    pass
"""
CUSTOM_CONFIG = """
_base_ = "mmseg_polyp::demo_pld"
custom_imports = dict(imports=["mmseg_polyp.plugin", "benchmark_custom_head"])
model = dict(decode_head=dict(type="BenchmarkCustomHead"))
"""


@pytest.fixture(scope="module")
def inferencer(cma_work_dir):
    return PolypInferencer(cma_work_dir, device="cpu")


def run_benchmark(capsys, config_or_model):
    """Run the command, and return its table as a dict."""
    assert run_command("benchmark", config_or_model, "--frames", 3, "--frame-size", 64, 64) == 0
    return dict(line.split(maxsplit=1) for line in capsys.readouterr().out.splitlines())


@pytest.mark.parametrize("is_config", [True, False])
def test_benchmark_reports_parameter_count_and_latency(cma_work_dir, inferencer, capsys, is_config):
    table = run_benchmark(capsys, "demo_cma" if is_config else cma_work_dir)
    parameter_count = sum(parameter.numel() for parameter in inferencer.network.parameters())
    assert table["parameters"] == f"{parameter_count:,}"
    assert float(table["median_ms"]) > 0


def test_benchmark_loads_custom_imports_from_config_directory(capsys, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("project").mkdir()
    Path("project/benchmark_custom_head.py").write_text(CUSTOM_MODULE)
    Path("project/custom.py").write_text(CUSTOM_CONFIG)
    assert float(run_benchmark(capsys, "project/custom.py")["median_ms"]) > 0


def test_measure_speed_computes_statistics_after_warmup(inferencer, monkeypatch):
    durations = [9.0] * benchmark.WARMUP_FRAME_COUNT + [0.02, 0.12, 0.01]
    clock_readings = iter([reading for duration in durations for reading in (0.0, duration)])
    monkeypatch.setattr(benchmark, "time", SimpleNamespace(perf_counter=clock_readings.__next__))
    speed = benchmark.measure_speed(inferencer, (64, 64), frame_count=3)
    assert speed["median_ms"] == pytest.approx(20)
    assert speed["p99_ms"] == pytest.approx(118)
    assert speed["frames_per_second"] == pytest.approx(20)
