import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from mmseg_polyp.models import PolypBCELoss, PolypDiceLoss, PolypIoULoss


@pytest.fixture(params=[0, 5])
def boundary_weight(request):
    return request.param


@pytest.fixture(params=[PolypBCELoss, PolypDiceLoss, PolypIoULoss])
def loss(request, boundary_weight):
    return request.param(boundary_weight)


@pytest.fixture
def labels():
    """One mask with a square of foreground, and one empty mask."""
    labels = torch.zeros(2, 40, 40, dtype=torch.long)
    labels[0, 5:25, 5:25] = 1
    return labels


def test_loss_is_zero_for_the_target_and_high_for_its_inverse(loss, labels):
    target_logits = (labels[:, None] * 2.0 - 1) * 30
    assert loss(target_logits, labels) < 1e-6
    assert loss(-target_logits, labels) > 0.99


def test_ignored_pixels_get_no_gradient(loss, labels):
    labels[:, 30:] = 255
    logits = torch.randn(2, 1, 40, 40, requires_grad=True)
    loss(logits, labels).backward()
    assert not logits.grad[:, :, 30:].any()
    assert logits.grad[:, :, :30].all()


def test_loss_is_zero_if_every_pixel_is_ignored(loss, labels):
    assert loss(torch.randn(2, 1, 40, 40), torch.full_like(labels, 255)) == 0


@given(st.integers(0, 999), st.integers(3, 50))
def test_boundary_weighted_losses_match_their_formulas(seed, width):
    torch.manual_seed(seed)
    logits = torch.randn(1, 1, 37, width)
    target = torch.randint(2, (1, 1, 37, width)).float()
    weights = 1 + 5 * (F.avg_pool2d(F.pad(target, [15] * 4), 31, 1) - target).abs()
    intersection = (weights * logits.sigmoid() * target).sum()
    area_sum = (weights * (logits.sigmoid() + target)).sum()
    pixel_losses = F.binary_cross_entropy_with_logits(logits, target, reduction="none")
    expected_bce = (weights * pixel_losses).sum() / weights.sum()
    expected_iou = 1 - (intersection + 1) / (area_sum - intersection + 1)
    torch.testing.assert_close(PolypBCELoss(boundary_weight=5)(logits, target[0]), expected_bce)
    torch.testing.assert_close(PolypIoULoss(boundary_weight=5)(logits, target[0]), expected_iou)
