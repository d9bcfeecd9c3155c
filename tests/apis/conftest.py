from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

import pytest
from helpers import compute_test_scores, run_command


class TrainedRun(NamedTuple):
    config_name: str
    data_root: Path
    work_dir: Path


@pytest.fixture(scope="session", params=["pld", "cma"])
def trained_run(request):
    """The trained image model, then the trained video model."""
    data_fixture = "image_data_root" if request.param == "pld" else "clip_data_root"
    return TrainedRun(
        f"demo_{request.param}",
        request.getfixturevalue(data_fixture),
        request.getfixturevalue(f"{request.param}_work_dir"),
    )


@pytest.fixture(scope="session")
def pld_scores(image_data_root, pld_work_dir, tmp_path_factory):
    """The test scores of the trained image model, with its own settings."""
    work_dir = tmp_path_factory.mktemp("pld_scores")
    return compute_test_scores("demo_pld", image_data_root, pld_work_dir, work_dir=work_dir)


@pytest.fixture(scope="session")
def cma_scores(clip_data_root, cma_work_dir, tmp_path_factory):
    """The test scores of the trained video model, with its own settings."""
    work_dir = tmp_path_factory.mktemp("cma_scores")
    return compute_test_scores("demo_cma", clip_data_root, cma_work_dir, work_dir=work_dir)


@pytest.fixture
def in_process_experiments(monkeypatch):
    """Run the commands of ``experiments`` in this process, which has already imported torch."""

    def run_in_process(command):
        # Skip "python -m mmseg_polyp".
        return SimpleNamespace(returncode=run_command(*command[3:]))

    fake_subprocess = SimpleNamespace(run=run_in_process)
    monkeypatch.setattr("mmseg_polyp.apis.experiments.subprocess", fake_subprocess)


@pytest.fixture
def unlimited_workers(monkeypatch):
    """Start the configured number of DataLoader workers, whatever the number of CPU cores."""
    monkeypatch.setattr("mmseg_polyp.apis.runner.limit_num_workers", lambda cfg: None)
