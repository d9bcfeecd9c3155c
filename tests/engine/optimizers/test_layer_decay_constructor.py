import pytest
from helpers import train_briefly

from mmseg_polyp import PolypInferencer
from mmseg_polyp.checkpoint.loading import read_checkpoint


@pytest.fixture(scope="module")
def dinov2_work_dir(image_data_root, tmp_path_factory):
    small_backbone = dict(embed_dim=12, num_heads=1, init_cfg=None)
    options = dict(
        model=dict(backbone=small_backbone, neck=dict(in_channels=12)),
        train_dataloader=dict(batch_size=2, dataset=dict(cut=(0, 0.1))),
    )
    work_dir = tmp_path_factory.mktemp("dinov2")
    return train_briefly("pld_dinov2-s_24e_pranet-336", image_data_root, work_dir, 1, **options)


def test_learning_rate_decays_towards_the_input(dinov2_work_dir):
    param_groups = read_checkpoint(dinov2_work_dir)["optimizer"]["param_groups"]
    learning_rates = sorted({group["initial_lr"] for group in param_groups}, reverse=True)
    # The head, and the eight blocks that are not frozen.
    assert learning_rates == pytest.approx([1e-3, *(6e-5 * 0.85**k for k in range(8))])


def test_trained_model_predicts(dinov2_work_dir, image_data_root):
    prediction = PolypInferencer(dinov2_work_dir)(image_data_root / "TrainDataset/images/0.jpg")
    assert prediction.mask.shape == (100, 120)
