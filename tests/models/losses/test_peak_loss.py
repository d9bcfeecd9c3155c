import torch

from mmseg_polyp.models import PolypPeakLoss

LABELS = torch.zeros(1, 64, 64, dtype=torch.long)
LABELS[:, :10, :10] = 1
TARGET_LOGITS = 20 * (LABELS[:, None] - 0.5)
LOSS = PolypPeakLoss()


def add_false_positive(position):
    logits = TARGET_LOGITS.clone()
    logits[..., position, position] = 5
    return logits


def test_false_positive_near_the_contour_is_not_penalized():
    assert LOSS(add_false_positive(12), LABELS) == LOSS(TARGET_LOGITS, LABELS) < 1e-3


def test_one_distant_false_positive_pixel_is_penalized():
    assert LOSS(add_false_positive(50), LABELS) > 5


def test_missed_polyp_is_penalized():
    assert LOSS(TARGET_LOGITS.clamp(max=-5), LABELS) > 5


def test_loss_is_zero_if_every_pixel_is_ignored():
    assert LOSS(add_false_positive(50), torch.full_like(LABELS, 255)) == 0
