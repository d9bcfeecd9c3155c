"""The base class of the losses, and the reductions that they share."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

SPATIAL_DIMS = (2, 3)
LOCAL_WINDOW_SIZE = 31


class BinaryLoss(nn.Module):
    """A per-image loss, averaged over the batch. Ignored pixels add no loss and get no gradient.

    With one logit per class, the loss is also averaged over the foreground classes.

    Args:
        boundary_weight: ``a`` in the pixel weight ``1 + a * |local_mean(target) - target|``.
            CMSA-Net's weighted losses use 5.
        loss_weight: The factor of this loss in the total loss.
        loss_name: The key of this loss in the log. Defaults to the class's ``default_loss_name``.
    """

    default_loss_name: str

    def __init__(
        self, boundary_weight: float = 0.0, loss_weight: float = 1.0, loss_name: str | None = None
    ):
        super().__init__()
        self.boundary_weight = boundary_weight
        self.loss_weight = loss_weight
        self.loss_name = loss_name or self.default_loss_name

    def forward(
        self, logits: Tensor, labels: Tensor, weight: Tensor | None = None, ignore_index: int = 255
    ) -> Tensor:
        """Compute the scalar loss of a batch.

        Args:
            logits: (B, K, H, W).
            labels: (B, H, W) class indices.
            weight: (B, H, W) pixel weights, such as those of a pixel sampler.
            ignore_index: The label of the pixels to ignore.
        """
        foreground_classes = torch.arange(1, max(logits.shape[1], 2), device=labels.device)
        target = (labels[:, None] == foreground_classes[:, None, None]).float()
        weights = (labels != ignore_index).float()[:, None]
        # All pixels of an unlabeled frame are ignored, so the mean must exclude that frame too.
        num_labeled_images = weights.amax((1, 2, 3)).sum().clamp(min=1)
        if weight is not None:
            weights = weights * weight[:, None]
        if self.boundary_weight:
            boundary_map = (compute_local_mean(target) - target).abs()
            weights = weights * (1 + self.boundary_weight * boundary_map)
        losses = self.compute_image_losses(_to_one_vs_rest(logits.float()), target, weights)
        return self.loss_weight * losses.mean(1).sum() / num_labeled_images

    def compute_image_losses(self, logits: Tensor, target: Tensor, weights: Tensor) -> Tensor:
        """Compute the (B, F) losses of B images and F foreground classes.

        Args:
            logits: (B, F, H, W) one-vs-rest logits.
            target: (B, F, H, W) binary masks.
            weights: (B, 1 or F, H, W) pixel weights, which are 0 for ignored pixels.
        """
        raise NotImplementedError


def compute_soft_overlap(logits: Tensor, target: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    """Return the weighted (B, F) intersection and area sum of a prediction and its target.

    The arguments are those of :meth:`BinaryLoss.compute_image_losses`.
    """
    prediction = weights * logits.sigmoid()
    intersection = (prediction * target).sum(SPATIAL_DIMS)
    area_sum = prediction.sum(SPATIAL_DIMS) + (weights * target).sum(SPATIAL_DIMS)
    return intersection, area_sum


def compute_local_mean(target: Tensor) -> Tensor:
    """Average a zero-padded (B, F, H, W) ``target`` over a square of ``LOCAL_WINDOW_SIZE``.

    Cumulative sums are much faster than average pooling with a window of this size.
    """
    size = LOCAL_WINDOW_SIZE
    pad_before, pad_after = size // 2 + 1, size // 2
    sums = torch.cumsum(F.pad(target, (pad_before, pad_after, pad_before, pad_after)), 3)
    sums = torch.cumsum(sums[..., size:] - sums[..., :-size], 2)
    return (sums[:, :, size:] - sums[:, :, :-size]) / size**2


def _to_one_vs_rest(logits: Tensor) -> Tensor:
    """Return logits whose sigmoids are the softmax probabilities of the foreground classes."""
    if logits.shape[1] == 1:
        return logits
    if logits.shape[1] == 2:
        return logits[:, 1:] - logits[:, :1]
    log_probabilities = logits.log_softmax(1)[:, 1:].clamp(max=-1e-7)
    return log_probabilities - (-log_probabilities.expm1()).log()
