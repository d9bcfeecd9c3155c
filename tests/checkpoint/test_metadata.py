import json

import onnx
import pytest
import torch
from helpers import REPOSITORY

from mmseg_polyp.checkpoint import METADATA_KEY, ModelMetadata, list_bundled_models

STORED_DIRECTORY = REPOSITORY / "tests" / "stored"


@pytest.fixture(scope="module")
def stored_json():
    properties = onnx.load(STORED_DIRECTORY / "model-v3.onnx").metadata_props
    return next(entry.value for entry in properties if entry.key == METADATA_KEY)


@pytest.mark.parametrize(
    "path",
    [
        *(STORED_DIRECTORY / f"model-v{version}.pth" for version in (2, 3)),
        *list_bundled_models().values(),
    ],
    ids=lambda path: path.stem,
)
def test_dict_round_trip_preserves_stored_record(path):
    record = torch.load(path, mmap=True)["meta"][METADATA_KEY]
    assert ModelMetadata.from_dict(record).to_dict() == record | {"format_version": 3}


def test_json_round_trip_preserves_stored_text(stored_json):
    assert ModelMetadata.from_json(stored_json).to_json() == stored_json


def test_from_json_rejects_newer_version(stored_json):
    text = json.dumps(json.loads(stored_json) | dict(version=3))
    with pytest.raises(ValueError, match="version 3: upgrade"):
        ModelMetadata.from_json(text)


def test_onnx_metadata_keeps_whether_the_model_is_endoscopic():
    resize = dict(type="QuickResize", size=(64, 64))
    metadata = ModelMetadata({}, [dict(type="CropToView"), resize], threshold=0.5)
    assert ModelMetadata.from_json(metadata.replace_pipeline([resize]).to_json()).is_endoscopic
