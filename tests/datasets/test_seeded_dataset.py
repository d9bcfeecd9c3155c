import pytest
import torch
from mmengine.dataset import pseudo_collate

from mmseg_polyp.datasets import SeededDataset

PIPELINE = [
    dict(type="LoadResizedPair", size=(32, 32)),
    dict(type="RandomWarp", degrees=180),
    dict(type="PackSegInputs"),
]


def load_inputs(dataset, index):
    item = dataset[index]
    return torch.stack(pseudo_collate(item if isinstance(item, list) else [item])["inputs"])


@pytest.mark.parametrize("dataset_type", ["PolypDataset", "SUNSEGDataset"])
def test_polyp_datasets_apply_a_seed_as_the_wrapper_does(clip_data_root, dataset_type):
    wrapper = SeededDataset(
        dict(type=dataset_type, data_root=clip_data_root, weight=0.5, pipeline=PIPELINE)
    )
    expected = load_inputs(wrapper, (3, 7))
    assert load_inputs(wrapper.dataset, (3, 7)).equal(expected)
    assert not load_inputs(wrapper.dataset, (3, 8)).equal(expected)


def test_wrapper_seeds_a_concat_dataset(image_data_root):
    child_cfg = dict(type="PolypDataset", data_root=image_data_root, pipeline=PIPELINE)
    wrapper = SeededDataset(dict(type="ConcatDataset", datasets=[child_cfg, child_cfg]))
    assert len(wrapper) == 96
    assert wrapper.metainfo["classes"] == ("background", "polyp")
    assert load_inputs(wrapper, (50, 7)).equal(load_inputs(wrapper, (2, 7)))
