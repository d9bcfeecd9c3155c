import numpy as np

from mmseg_polyp.datasets import RandomBorderCrop


def test_centered_crop_keeps_the_center_of_the_image(mask_image):
    centered_mask = np.pad(np.ones((20, 20), np.uint8), 38)
    transform = RandomBorderCrop(border=40, centered=True)
    for seed in range(5):
        _, mask = transform.augment_pair(mask_image, centered_mask, np.random.default_rng(seed))
        np.testing.assert_allclose(np.argwhere(mask).mean(0), 47.5, atol=1.5)
