import numpy as np

from mmseg_polyp.datasets import RandomMorphology


def test_morphology_changes_only_the_foreground(mask, mask_image):
    original_area = int(mask.sum())
    mask[:14] = 255
    area_change_signs = set()
    for seed in range(20):
        np.random.seed(seed)
        results = RandomMorphology()(dict(img=mask_image, gt_seg_map=mask))
        assert (results["img"] == mask_image).all()
        assert ((results["gt_seg_map"] == 255) == (mask == 255)).all()
        area_change_signs.add(np.sign((results["gt_seg_map"] == 1).sum() - original_area))
    assert area_change_signs == {-1, 0, 1}
