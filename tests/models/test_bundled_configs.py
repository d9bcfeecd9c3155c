"""The contract that the model and the pipelines of every bundled config satisfy."""

import copy
from functools import cache

import numpy as np
import pytest
from helpers import generate_sample, load_test_config, save_image
from mmseg.registry import DATASETS

from mmseg_polyp.checkpoint.metadata import ModelMetadata
from mmseg_polyp.checkpoint.model_file import find_deployment_limitation
from mmseg_polyp.config import list_bundled_configs

CONFIG_NAMES = list(list_bundled_configs())

load_cached_config = cache(load_test_config)


@pytest.fixture(scope="module")
def single_image_root(tmp_path_factory):
    root = tmp_path_factory.mktemp("single_image")
    image, mask = generate_sample(0)
    save_image(root / "images/0.png", image)
    save_image(root / "masks/0.png", mask)
    return root


@pytest.fixture(scope="module")
def unused_parameters_by_model():
    """Many configs share a model, whose backward pass runs only once."""
    return {}


def load_first_frame(dataset_cfg, data_root, test_mode):
    dataset_class = DATASETS.get(dataset_cfg.type)
    dataset = dataset_class(data_root=data_root, pipeline=dataset_cfg.pipeline, test_mode=test_mode)
    item = dataset[0]
    return item[0] if isinstance(item, list) else item


@pytest.mark.parametrize("name", CONFIG_NAMES)
def test_pipelines_produce_inputs_of_the_same_size(name, single_image_root):
    cfg = load_cached_config(name)
    width, height = cfg.train_dataloader.dataset.pipeline[0].size
    np.random.seed(0)
    train_frame = load_first_frame(cfg.train_dataloader.dataset, single_image_root, test_mode=False)
    test_frame = load_first_frame(cfg.test_dataloader.dataset, single_image_root, test_mode=True)
    assert train_frame["inputs"].shape == test_frame["inputs"].shape == (3, height, width)
    assert train_frame["data_samples"].gt_sem_seg.shape == (height, width)


@pytest.mark.parametrize("name", CONFIG_NAMES)
def test_test_dataset_uses_test_pipeline(name):
    cfg = load_cached_config(name)
    assert cfg.test_dataloader.dataset.pipeline == cfg.test_pipeline


@pytest.mark.parametrize("name", CONFIG_NAMES)
def test_every_trainable_parameter_gets_a_gradient(
    name, find_unused_parameters, unused_parameters_by_model
):
    model_cfg = copy.deepcopy(load_cached_config(name).model)
    model_cfg.pop("teacher", None)
    if "image_size" in model_cfg.backbone:
        model_cfg.backbone.image_size = 64
    key = repr(model_cfg)
    if key not in unused_parameters_by_model:
        unused_parameters_by_model[key] = find_unused_parameters(model_cfg, size=(64, 64))
    assert unused_parameters_by_model[key] == []


@pytest.mark.parametrize("name", CONFIG_NAMES)
def test_model_is_deployable(name):
    assert find_deployment_limitation(ModelMetadata.from_config(load_cached_config(name))) is None


def test_configs_cover_more_than_twenty_models():
    assert len({repr(load_cached_config(name).model) for name in CONFIG_NAMES}) > 20
