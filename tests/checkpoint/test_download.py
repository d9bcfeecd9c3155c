"""Checkpoints given as URLs. The download is mocked."""

import json
from pathlib import Path
from urllib.error import URLError

import pytest
import torch
from mmengine.runner.checkpoint import get_external_models, get_mmcls_models

from mmseg_polyp.checkpoint import get_model_path, read_checkpoint
from mmseg_polyp.errors import CheckpointError

URL = "https://example.invalid/models/weights.pth"
WEIGHTS = {"weight": torch.ones(2)}


class PicklePayload:
    """Creates the file ``executed`` if it is unpickled."""

    def __reduce__(self):
        return Path.touch, (Path("executed"),)


@pytest.fixture(autouse=True)
def requested_urls(monkeypatch, tmp_path):
    urls = []

    def download_file(url, destination, progress):
        urls.append(url)
        torch.save(WEIGHTS, destination)

    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "torch"))
    monkeypatch.setenv("MMENGINE_HOME", str(tmp_path))
    monkeypatch.setattr(torch.hub, "download_url_to_file", download_file)
    return urls


def test_url_is_downloaded_once_to_torch_hub_cache(requested_urls, tmp_path):
    assert read_checkpoint(URL)["state_dict"]["weight"].equal(WEIGHTS["weight"])
    assert get_model_path(URL) == tmp_path / "torch/hub/checkpoints/weights.pth"
    assert requested_urls == [URL]


@pytest.mark.parametrize(
    ("scheme", "name", "get_urls"),
    [
        ("open-mmlab", "resnet18_v1c", get_external_models),
        ("openmmlab", "resnet18_v1c", get_external_models),
        ("mmcls", "resnet18", get_mmcls_models),
    ],
)
def test_model_zoo_name_resolves_as_in_mmengine(scheme, name, get_urls, requested_urls):
    assert read_checkpoint(f"{scheme}://{name}")["state_dict"].keys() == {"weight"}
    assert requested_urls == [get_urls()[name]]


def test_model_zoo_name_may_resolve_to_local_file(tmp_path):
    Path("open_mmlab.json").write_text(json.dumps({"custom": "custom.pth"}))
    with pytest.raises(CheckpointError, match="does not exist"):
        get_model_path("open-mmlab://custom")
    torch.save(WEIGHTS, "custom.pth")
    assert get_model_path("open-mmlab://custom") == tmp_path / "custom.pth"


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("open-mmlab://unknown", "no model named 'unknown'"),
        ("https://example.invalid/", "does not end in a file name"),
    ],
)
def test_invalid_url_is_rejected_before_download(source, message, requested_urls):
    with pytest.raises(CheckpointError, match=message):
        read_checkpoint(source)
    assert not requested_urls


def test_failed_download_names_url(monkeypatch):
    def fail_download(*args, **kwargs):
        raise URLError("offline")

    monkeypatch.setattr(torch.hub, "download_url_to_file", fail_download)
    with pytest.raises(CheckpointError, match=f"cannot download {URL}"):
        read_checkpoint(URL)


def test_downloaded_file_with_pickled_objects_is_rejected():
    torch.save(dict(state_dict={}, meta=PicklePayload()), get_model_path(URL))
    with pytest.raises(CheckpointError, match="refusing"):
        read_checkpoint(URL)
    assert not Path("executed").exists()
