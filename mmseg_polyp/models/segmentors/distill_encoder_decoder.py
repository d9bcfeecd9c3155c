"""A segmentor that also trains on frames without a mask."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from mmengine.structures import PixelData
from mmseg.models import EncoderDecoder
from mmseg.models.decode_heads.decode_head import BaseDecodeHead
from mmseg.registry import MODELS
from mmseg.utils import SampleList, add_prefix
from torch import Tensor

from mmseg_polyp.errors import ConfigError
from mmseg_polyp.utils.labels import IGNORE_INDEX, WEAK_POSITIVE_INDEX

from ..batch_augments import BatchAugmentSequence
from ..losses import PolypBCELoss, PolypIoULoss
from ..losses.binary_loss import SPATIAL_DIMS
from ..losses.distillation import (
    compute_feature_loss,
    compute_presence_loss,
    compute_soft_cross_entropy,
)
from ..utils import compute_foreground_logit, get_final_head, resize_bilinear
from ..utils.normalization import denormalize_inputs, normalize_images

DEFAULT_LOSS_WEIGHTS = dict(presence=0.1, logits=4.0, mask=1.0, peak=0.3, features=1.0)
# Where the labels say that a frame is polyp-free, the teacher's logits are limited to this.
MAX_POLYP_FREE_LOGIT = -3.0


class Teacher(NamedTuple):
    """A frozen segmentor, and its input (height, width). None means the student's input size."""

    segmentor: EncoderDecoder
    input_size: tuple[int, int] | None


@MODELS.register_module()
class DistillEncoderDecoder(EncoderDecoder):
    """An ``EncoderDecoder`` that also learns from weak labels and from a teacher's predictions.

    A frame with a mask, or one that is polyp-free, gets the head's own losses. A frame that has a
    polyp but no mask must get one confident pixel. On every frame, including unlabeled ones, the
    student matches the teacher. ``DistillHook`` loads the teacher, which is not a submodule, so a
    checkpoint holds a plain ``EncoderDecoder``.

    Args:
        teacher: A checkpoint, a run directory or the name of a bundled model. None trains on the
            labels and weak labels alone.
        student_augments: The configs of batch augmentations that only the student's input gets,
            such as ``BatchRandomColor``. They must not move pixels.
        loss_weights: Overrides the weights of the terms ``presence`` (weak labels), ``logits``
            (the teacher's softened map), ``mask`` (its mask), ``peak`` (its maximum logit) and
            ``features`` (the last feature map of its backbone).
        **kwargs: Arguments of ``EncoderDecoder``.
    """

    def __init__(
        self,
        teacher: str | None = None,
        student_augments: Sequence[dict] = (),
        loss_weights: Mapping[str, float] | None = None,
        **kwargs: Any,
    ):
        super().__init__(**kwargs)
        if self.num_classes > 2:
            raise ConfigError(
                f"DistillEncoderDecoder requires num_classes=2, got {self.num_classes}"
            )
        self.loss_weights = DEFAULT_LOSS_WEIGHTS | dict(loss_weights or {})
        if self.loss_weights.keys() != DEFAULT_LOSS_WEIGHTS.keys():
            raise ConfigError(
                f"loss_weights takes the keys {', '.join(DEFAULT_LOSS_WEIGHTS)}, got {loss_weights}"
            )
        self.teacher_source = teacher
        self.teacher: Teacher | None = None
        self.student_augments = BatchAugmentSequence(student_augments)
        self.teacher_mask_losses = (
            PolypBCELoss(boundary_weight=5),
            PolypIoULoss(boundary_weight=5, skip_empty=True),
        )

    def loss(self, inputs: Tensor, data_samples: SampleList) -> dict:
        """Compute the losses of a batch of (B, 3, H, W) normalized ``inputs``."""
        if self.teacher_source and not self.teacher:
            raise ConfigError(
                "model.teacher is set but was not loaded: add distill=dict(type='DistillHook') to "
                "default_hooks"
            )
        labels = torch.stack([sample.gt_sem_seg.data for sample in data_samples])
        is_weak_positive = labels == WEAK_POSITIVE_INDEX
        labels = labels.masked_fill(is_weak_positive, IGNORE_INDEX)
        for sample, sample_labels in zip(data_samples, labels, strict=True):
            sample.gt_sem_seg = PixelData(data=sample_labels)

        images = denormalize_inputs(self.data_preprocessor, inputs)
        student_images, _ = self.student_augments(images, labels, data_samples)
        backbone_features = self.backbone(normalize_images(self.data_preprocessor, student_images))
        features = self.neck(backbone_features) if self.with_neck else backbone_features
        losses, logits = self._compute_head_losses(features, data_samples)
        logits = resize_bilinear(
            compute_foreground_logit(logits.float()), labels.shape[2:], self.align_corners
        )

        terms = dict(presence=compute_presence_loss(logits, is_weak_positive.any(SPATIAL_DIMS)))
        if self.teacher:
            teacher_logits, teacher_features = _run_teacher(self.teacher, images)
            terms |= self._compute_teacher_losses(logits, teacher_logits, labels)
            # The Gram matrices overflow in float16.
            with torch.autocast(inputs.device.type, enabled=False):
                terms["features"] = compute_feature_loss(backbone_features[-1], teacher_features)
        for name, value in terms.items():
            losses[f"distill.loss_{name}"] = self.loss_weights[name] * value
        return losses

    def _compute_head_losses(
        self, features: Sequence[Tensor], data_samples: SampleList
    ) -> tuple[dict, Tensor]:
        """Return the heads' own losses, and the (B, K, h, w) logits of the decode head."""
        head = self.decode_head
        logits = head(features)
        if type(head).loss is BaseDecodeHead.loss:
            losses = add_prefix(head.loss_by_feat(logits, data_samples), "decode")
        else:
            # A video head computes its losses on clips, in a forward pass of its own.
            losses = self._decode_head_forward_train(features, data_samples)
        if self.with_auxiliary_head:
            losses |= self._auxiliary_head_forward_train(features, data_samples)
        # A head with several outputs, such as DAHead, returns its prediction first.
        return losses, logits if isinstance(logits, Tensor) else logits[0]

    def _compute_teacher_losses(
        self, logits: Tensor, teacher_logits: Tensor, labels: Tensor
    ) -> dict[str, Tensor]:
        """Compare the student's logits with the teacher's. All arguments are (B, 1, H, W)."""
        teacher_logits = resize_bilinear(teacher_logits, labels.shape[2:])
        has_background = (labels == 0).any(SPATIAL_DIMS, keepdim=True)
        is_polyp_free = has_background & ~(labels == 1).any(SPATIAL_DIMS, keepdim=True)
        teacher_logits = torch.where(
            is_polyp_free, teacher_logits.clamp(max=MAX_POLYP_FREE_LOGIT), teacher_logits
        )
        teacher_labels = (teacher_logits[:, 0] > 0).long()
        mask_losses = [loss(logits, teacher_labels) for loss in self.teacher_mask_losses]
        return dict(
            logits=compute_soft_cross_entropy(logits, teacher_logits),
            mask=torch.stack(mask_losses).sum(),
            peak=compute_soft_cross_entropy(
                logits.amax(SPATIAL_DIMS), teacher_logits.amax(SPATIAL_DIMS)
            ),
        )


@torch.no_grad()
def _run_teacher(teacher: Teacher, images: Tensor) -> tuple[Tensor, Tensor]:
    """Return the (B, 1, h, w) logits and the last backbone features, for RGB in [0, 1]."""
    segmentor = teacher.segmentor
    if teacher.input_size and teacher.input_size != images.shape[2:]:
        images = F.interpolate(images, teacher.input_size, mode="bilinear", antialias=True)
    backbone_features = segmentor.backbone(normalize_images(segmentor.data_preprocessor, images))
    features = segmentor.neck(backbone_features) if segmentor.with_neck else backbone_features
    size = tuple(images.shape[2:])
    metainfo = [dict(img_shape=size, ori_shape=size)] * len(images)
    logits = get_final_head(segmentor).predict(features, metainfo, segmentor.test_cfg)
    return compute_foreground_logit(logits.float()), backbone_features[-1]
