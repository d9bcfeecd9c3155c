import pytest
import torch

from mmseg_polyp.models import PolypIoULoss


def test_skip_empty_removes_only_the_loss_of_empty_masks():
    logits = torch.zeros(2, 1, 8, 8)
    labels = torch.zeros(2, 8, 8, dtype=torch.long)
    labels[0, :4] = 1
    expected = PolypIoULoss()(logits[:1], labels[:1]) / 2
    assert PolypIoULoss(skip_empty=True)(logits, labels) == pytest.approx(expected)
