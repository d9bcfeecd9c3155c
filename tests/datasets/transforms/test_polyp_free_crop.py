import numpy as np

from mmseg_polyp.datasets import PolypFreeCrop


def test_crop_contains_no_foreground(mask, mask_image):
    np.random.seed(0)
    results = PolypFreeCrop()(dict(img=mask_image, gt_seg_map=mask))
    assert not results["img"].any()
    assert not results["gt_seg_map"].any()
