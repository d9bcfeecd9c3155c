import pytest
import torch
from mmengine.structures import PixelData
from mmseg.models import SegDataPreProcessor
from mmseg.structures import SegDataSample

from mmseg_polyp.errors import ConfigError
from mmseg_polyp.models import PolypDataPreProcessor

OPTIONS = dict(mean=[120, 110, 100], std=[58, 57, 56], size_divisor=1)
FLIP = [dict(type="mmseg.BatchRandomWarp", flip_prob=1)]


def create_batch(widths=(12, 12)):
    generator = torch.Generator().manual_seed(0)
    images = [torch.randint(256, (3, 8, width), generator=generator).byte() for width in widths]
    samples = [SegDataSample(gt_sem_seg=PixelData(data=(x[:1] > 127).long())) for x in images]
    return dict(inputs=images, data_samples=samples)


@pytest.mark.parametrize("bgr_to_rgb", [False, True])
def test_training_output_is_the_augmented_output_of_mmseg(bgr_to_rgb):
    expected = SegDataPreProcessor(bgr_to_rgb=bgr_to_rgb, **OPTIONS)(create_batch(), True)
    actual = PolypDataPreProcessor(FLIP, bgr_to_rgb=bgr_to_rgb, **OPTIONS)(create_batch(), True)
    torch.testing.assert_close(actual["inputs"], expected["inputs"].flip(3), atol=1e-4, rtol=0)
    actual_labels, expected_labels = (
        x["data_samples"][1].gt_sem_seg.data for x in (actual, expected)
    )
    assert torch.equal(actual_labels, expected_labels.flip(2))


def test_evaluation_is_not_augmented():
    expected = SegDataPreProcessor(**OPTIONS)(create_batch())["inputs"]
    assert torch.equal(PolypDataPreProcessor(FLIP, **OPTIONS)(create_batch())["inputs"], expected)


def test_images_of_different_sizes_are_rejected():
    with pytest.raises(ConfigError, match="images of one size"):
        PolypDataPreProcessor(**OPTIONS)(create_batch(widths=(12, 16)), True)
