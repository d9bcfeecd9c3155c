"""Fixtures that tests in several directories share."""

import os
import shutil
import socket

import pytest
import torch
from filelock import FileLock
from helpers import train_briefly, write_small_dataset
from hypothesis import settings

from mmseg_polyp.datasets.synthetic.generation import generate_clips, generate_images
from mmseg_polyp.inference import loading

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")


@pytest.fixture(scope="session", autouse=True)
def avoid_tracing():
    """Make ``--backend auto`` run a trained model in torch, since tracing one takes seconds."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(loading, "should_prefer_openvino", lambda *_: False)
        yield


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keep the tests out of the user's cache directory."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def offline(monkeypatch, tmp_path):
    """Run each test in its own directory, and fail it if it attempts a network connection."""
    connection_attempts = []
    original_connect = socket.socket.connect

    def reject_connection(*args, **kwargs):
        connection_attempts.append(args)
        raise OSError("tests are offline")

    def connect_unix_socket_only(client, address):
        # DataLoader workers pass their tensors through a Unix domain socket.
        if isinstance(address, str):
            return original_connect(client, address)
        return reject_connection(address)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(socket, "getaddrinfo", reject_connection)
    monkeypatch.setattr(socket.socket, "connect", connect_unix_socket_only)
    yield connection_attempts
    assert not connection_attempts


def create_shared_directory(tmp_path_factory, name, populate):
    """Call ``populate(directory)`` once for all xdist workers, and return the directory."""
    session_directory = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        session_directory = session_directory.parent
    directory = session_directory / f"shared_{name}"
    completion_marker = directory.with_suffix(".complete")
    with FileLock(directory.with_suffix(".lock")):
        if not completion_marker.exists():
            # Another worker may have failed while populating it.
            shutil.rmtree(directory, ignore_errors=True)
            directory.mkdir()
            populate(directory)
            completion_marker.touch()
    return directory


def copy_shared_work_dir(tmp_path_factory, name, populate):
    """Return this worker's copy of a shared run, since testing a run locks and writes to it."""
    shared_directory = create_shared_directory(tmp_path_factory, name, populate)
    return shutil.copytree(shared_directory, tmp_path_factory.mktemp(name), dirs_exist_ok=True)


@pytest.fixture(scope="session")
def image_data_root(tmp_path_factory):
    """A read-only synthetic dataset of still images, in PraNet's layout."""
    return create_shared_directory(
        tmp_path_factory, "images", lambda root: generate_images(root, 48, (120, 100))
    )


@pytest.fixture(scope="session")
def clip_data_root(tmp_path_factory):
    """A read-only synthetic dataset of clips, in SUN-SEG's layout."""
    return create_shared_directory(
        tmp_path_factory, "clips", lambda root: generate_clips(root, 12, 12, (120, 100))
    )


@pytest.fixture
def small_data_root():
    """A writable dataset of 17 training and 4 test images, in the test's own directory."""
    return write_small_dataset("data")


@pytest.fixture(scope="session")
def pld_work_dir(tmp_path_factory, image_data_root):
    """The work directory of ``demo_pld``, trained for 8 epochs."""
    return copy_shared_work_dir(
        tmp_path_factory, "pld", lambda path: train_briefly("demo_pld", image_data_root, path, 8)
    )


@pytest.fixture(scope="session")
def cma_work_dir(tmp_path_factory, clip_data_root):
    """The work directory of ``demo_cma``, trained for 10 epochs."""
    return copy_shared_work_dir(
        tmp_path_factory, "cma", lambda path: train_briefly("demo_cma", clip_data_root, path, 10)
    )


@pytest.fixture
def cpu_training(monkeypatch):
    """Make runners use the CPU, on which training is bit-reproducible, even if there is a GPU."""
    monkeypatch.setattr("mmengine.device.utils.DEVICE", "cpu")
