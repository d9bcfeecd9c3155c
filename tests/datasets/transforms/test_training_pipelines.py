import numpy as np
import pytest
from helpers import load_test_config
from mmengine.dataset import Compose

PHOTOMETRIC_TRANSFORMS = ("RandomColour", "RandomArtefacts")


@pytest.mark.parametrize(
    "config_name", ["ssformer-s_200e_pranet-352", "demo_cma", "pld_dinov2-s_24e_pranet-336"]
)
def test_augmentation_keeps_image_and_mask_aligned(config_name, mask, mask_image):
    transforms = load_test_config(config_name).train_dataloader.dataset.pipeline[1:-1]
    pipeline = Compose([cfg for cfg in transforms if cfg.type not in PHOTOMETRIC_TRANSFORMS])
    displaced_count = 0
    for seed in range(40):
        np.random.seed(seed)
        results = pipeline(
            dict(img=mask_image.copy(), gt_seg_map=mask.copy(), seg_fields=["gt_seg_map"])
        )
        image_foreground = results["img"][..., 0] > 127
        mask_foreground = results["gt_seg_map"] == 1
        # SSFormer's dilation and erosion deliberately move the contour by up to two pixels.
        assert (image_foreground ^ mask_foreground).sum() <= 0.35 * image_foreground.sum() + 20
        if (mask_foreground ^ mask).sum() > 600:
            displaced_count += 1
    assert displaced_count > 10
