"""Test-time augmentation that is also correct for a head with one logit."""

from typing import Any

import torch
from mmengine.model import BaseTTAModel, is_model_wrapper
from mmseg.models import SegTTAModel
from mmseg.registry import MODELS
from mmseg.utils import SampleList
from torch import Tensor, nn

from mmseg_polyp.errors import ConfigError
from mmseg_polyp.streaming.still_rule import StillRule

from ..decode_heads import VideoHead
from ..utils import get_final_head, get_threshold


@MODELS.register_module()
class PolypTTAModel(BaseTTAModel):
    """Average the probabilities that a segmentor predicts for the augmented views of an image.

    Use it instead of mmseg's ``SegTTAModel``, which applies a second sigmoid to the probabilities
    of a head with one logit.

    Args:
        module: The segmentor, or its config. Its decode head must not be a :class:`VideoHead`.
        data_preprocessor: If given, it replaces the data preprocessor in a ``module`` config.
    """

    def __init__(self, module: dict | nn.Module, data_preprocessor: dict | nn.Module | None = None):
        super().__init__(module, data_preprocessor)
        head = get_final_head(self.module)
        if isinstance(head, VideoHead):
            raise ConfigError(
                f"TTA supports only image models, got decode_head.type={type(head).__name__!r}: "
                "each augmented view of a video would need its own state"
            )

    def merge_preds(self, data_samples_list: list[SampleList]) -> SampleList:
        """Merge the data samples of each image's views into one data sample per image."""
        merged_samples = []
        for view_samples in data_samples_list:
            # With one channel, mmseg's seg_logits already holds probabilities.
            probabilities = torch.stack([sample.seg_logits.data for sample in view_samples])
            num_channels = probabilities.shape[1]
            if num_channels > 1:
                probabilities = probabilities.softmax(1)
            mean_probability = probabilities.mean(0)
            if num_channels <= 2:
                mean_probability = self._apply_still_rule(mean_probability)
                labels = (mean_probability[-1:] > get_threshold(self.module)).long()
            else:
                labels = mean_probability.argmax(0, keepdim=True)
            merged = view_samples[0]
            # Metrics interpret several channels as logits.
            merged.seg_logits.data = (
                mean_probability if num_channels == 1 else mean_probability.log()
            )
            merged.pred_sem_seg.data = labels
            merged_samples.append(merged)
        return merged_samples

    def _apply_still_rule(self, probabilities: Tensor) -> Tensor:
        """Apply ``test_cfg.stills``, if it is set, to (1 or 2, H, W) class ``probabilities``."""
        still_rule = StillRule.from_test_cfg(self.module.test_cfg)
        if not still_rule:
            return probabilities
        logits = probabilities[-1].float().logit().cpu().numpy()
        logits = still_rule.filter_logits(logits, get_threshold(self.module))
        foreground = torch.from_numpy(logits).sigmoid().to(probabilities)
        return torch.stack([1 - foreground, foreground])[-len(probabilities) :]


def validate_tta_model(model: nn.Module, scores_logits: bool = False) -> None:
    """Raise ``ConfigError`` if ``model`` is mmseg's ``SegTTAModel``, and its scores are wrong.

    Args:
        model: A runner's model, with or without a distributed wrapper.
        scores_logits: Whether a metric reads ``seg_logits``, as ``PolypMetric`` does.
    """
    tta_model: Any = model.module if is_model_wrapper(model) else model
    # A subclass that overrides merge_preds may be correct.
    if getattr(type(tta_model), "merge_preds", None) is not SegTTAModel.merge_preds:
        return
    if getattr(tta_model.module, "out_channels", None) == 1:
        raise ConfigError(
            "tta_model.type='SegTTAModel' is incorrect for a head with out_channels=1: it applies "
            "a second sigmoid, so every pixel becomes foreground. "
            "Set tta_model.type='PolypTTAModel'"
        )
    if scores_logits:
        raise ConfigError(
            "tta_model.type='SegTTAModel' does not merge seg_logits, so PolypMetric would score "
            "only the last view. Set tta_model.type='PolypTTAModel'"
        )
