"""The loss terms of ``DistillEncoderDecoder`` that need no mask."""

import torch.nn.functional as F
from torch import Tensor

from .binary_loss import SPATIAL_DIMS

TEMPERATURE = 2.0
FEATURE_GRID_SIZE = 8


def compute_presence_loss(logits: Tensor, is_weak_positive: Tensor) -> Tensor:
    """Require one confident pixel in each frame that is known to show a polyp.

    The loss of a frame is at most 2, because augmentation may have cropped its polyp away.

    Args:
        logits: (B, 1, H, W).
        is_weak_positive: (B, 1) whether each frame has a polyp but no mask.
    """
    losses = 2 * (-logits.amax(SPATIAL_DIMS) / TEMPERATURE).sigmoid()
    return losses.where(is_weak_positive, 0).mean()


def compute_soft_cross_entropy(logits: Tensor, teacher_logits: Tensor) -> Tensor:
    """Return the mean binary cross-entropy of two tensors of logits, at ``TEMPERATURE``."""
    target = (teacher_logits / TEMPERATURE).sigmoid()
    return F.binary_cross_entropy_with_logits(logits / TEMPERATURE, target)


def compute_feature_loss(features: Tensor, teacher_features: Tensor) -> Tensor:
    """Return one minus the linear centered kernel alignment (CKA) of two feature maps.

    CKA compares the similarities between all positions of the batch, so the two networks need no
    learned projection between their channels.

    Args:
        features: (B, C, h, w).
        teacher_features: (B, C', h', w').
    """
    similarities = _compute_gram_matrix(features).flatten()
    teacher_similarities = _compute_gram_matrix(teacher_features).flatten()
    return 1 - F.cosine_similarity(similarities, teacher_similarities, dim=0)


def _compute_gram_matrix(features: Tensor) -> Tensor:
    pooled = F.adaptive_avg_pool2d(features.float(), FEATURE_GRID_SIZE)
    tokens = pooled.permute(0, 2, 3, 1).flatten(0, 2)
    tokens = tokens - tokens.mean(0)
    return tokens @ tokens.T
