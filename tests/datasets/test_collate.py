import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from mmengine.dataset import pseudo_collate
from mmseg.datasets import PackSegInputs
from torch.utils.data import DataLoader

from mmseg_polyp.datasets import StackedBatch, collate_in_blocks


def get_images_and_masks(batch):
    return batch["inputs"], [sample.gt_sem_seg.data for sample in batch["data_samples"]]


@pytest.mark.parametrize("widths, block_count", [((8, 8, 8), 1), ((8, 9, 8), 3)])
def test_worker_packs_tensors_of_equal_shape_into_one_block(widths, block_count):
    items = []
    for seed, width in enumerate(widths):
        pixels = np.random.default_rng(seed).integers(255, size=(6, width, 4))
        items.append(PackSegInputs()(dict(img=pixels[..., :3], gt_seg_map=pixels[..., 3])))
    [batch] = DataLoader(
        items, 3, num_workers=1, collate_fn=collate_in_blocks, multiprocessing_context="fork"
    )
    expected_batch = pseudo_collate(items)
    for actual, expected in zip(
        get_images_and_masks(batch), get_images_and_masks(expected_batch), strict=True
    ):
        torch.testing.assert_close(actual, expected)
        assert len({tensor.untyped_storage().data_ptr() for tensor in actual}) == block_count


@given(st.lists(st.integers(-2, 258), min_size=1, max_size=3))
def test_labels_are_packed_as_uint8_only_if_that_preserves_them(label_values):
    items = [
        PackSegInputs()(
            dict(img=np.zeros((2, 2, 3), np.uint8), gt_seg_map=np.full((2, 2), value), flip=value)
        )
        for value in label_values
    ]
    batch = collate_in_blocks(items)
    assert isinstance(batch, StackedBatch) == all(0 <= value <= 255 for value in label_values)
    if isinstance(batch, StackedBatch):
        assert batch.images.dtype == batch.labels.dtype == torch.uint8
    expected = get_images_and_masks(pseudo_collate(items))
    torch.testing.assert_close(get_images_and_masks(batch), expected)
    assert [sample.flip for sample in batch["data_samples"]] == label_values


def test_other_fields_of_a_data_sample_are_kept():
    mask = np.zeros((2, 2), np.uint8)
    item = PackSegInputs()(dict(img=np.zeros((2, 2, 3)), gt_seg_map=mask, gt_edge_map=mask))
    assert "gt_edge_map" in collate_in_blocks([item])["data_samples"][0]
