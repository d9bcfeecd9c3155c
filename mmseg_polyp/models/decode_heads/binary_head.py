"""The base class of the decode heads, which defaults to one logit for two classes."""

import inspect
from collections.abc import Mapping, Sequence
from typing import Any

from mmengine.logging import print_log
from mmseg.models import decode_heads
from mmseg.models.decode_heads.decode_head import BaseDecodeHead
from mmseg.utils import SampleList
from torch import Tensor

from mmseg_polyp.errors import ConfigError

from ..losses import find_multi_logit_loss, require_single_logit_losses
from ..utils import get_input_size, resize_bilinear
from .head_losses import sum_head_losses

DEFAULT_LOSSES = (dict(type="PolypDiceLoss"), dict(type="PolypBCELoss"))


class BinaryHead(BaseDecodeHead):
    """A decode head over several feature maps.

    By default it reads the last ``len(in_channels)`` feature maps, and has two classes, one
    logit, a threshold of 0.5, and Dice + BCE as its loss.

    Args:
        in_channels: The number of channels of each feature map, finest first.
        align_logits: Align corners when upsampling the logits to the input size, as SSFormer does.
            mmseg's ``align_corners`` would also affect the next resize, to the original size.
        **kwargs: Arguments of mmseg's ``BaseDecodeHead``. Arguments that belong to mmseg's other
            heads are logged and ignored.
    """

    def __init__(self, in_channels: Sequence[int], align_logits: bool = False, **kwargs: Any):
        defaults: dict = dict(
            in_index=list(range(-len(in_channels), 0)),
            num_classes=2,
            threshold=0.5,
            norm_cfg=dict(type="BN"),
            loss_decode=list(DEFAULT_LOSSES),
        )
        options = defaults | _drop_stock_head_options(kwargs, type(self).__name__)
        options["out_channels"] = resolve_out_channels(options)
        options["input_transform"] = "multiple_select"
        if options["out_channels"] == 1:
            require_single_logit_losses(options["loss_decode"])
        super().__init__(in_channels=list(in_channels), **options)
        self.align_logits = align_logits

    def upsample_logits(self, logits: Tensor, size: Sequence[int]) -> Tensor:
        """Resize (B, K, h, w) ``logits`` to ``size`` = (H, W), in float32."""
        return resize_bilinear(logits.float(), size, self.align_logits or self.align_corners)

    def loss_by_feat(
        self, seg_logits: Tensor | Sequence[Tensor], batch_data_samples: SampleList
    ) -> dict:
        """Sum each loss over ``seg_logits``: one (B, K, h, w) prediction or a sequence of them."""
        labels = self._stack_batch_gt(batch_data_samples)
        predictions = [seg_logits] if isinstance(seg_logits, Tensor) else seg_logits
        upsampled = (self.upsample_logits(logits, labels.shape[2:]) for logits in predictions)
        return sum_head_losses(self, upsampled, labels)

    def predict_by_feat(self, seg_logits: Tensor, batch_img_metas: list[dict]) -> Tensor:
        """Upsample (B, K, h, w) ``seg_logits`` to the size of the network input."""
        return self.upsample_logits(seg_logits, get_input_size(batch_img_metas[0]))


def resolve_out_channels(head_cfg: Mapping) -> int:
    """Return the number of logits of the ``BinaryHead`` that ``head_cfg`` configures.

    Two classes get one logit, unless ``out_channels`` or a loss requires one logit per class.
    """
    num_classes = head_cfg.get("num_classes", 2)
    if num_classes > 2:
        return num_classes
    if head_cfg.get("out_channels"):
        return head_cfg["out_channels"]
    if find_multi_logit_loss(head_cfg.get("loss_decode", DEFAULT_LOSSES)):
        return num_classes
    return 1


def require_feature_maps(head_name: str, in_channels: int | Sequence[int], min_count: int) -> None:
    """Raise ``ConfigError`` unless ``in_channels`` lists at least ``min_count`` feature maps."""
    if isinstance(in_channels, int) or len(in_channels) < min_count:
        raise ConfigError(
            f"{head_name} requires {min_count} or more feature maps: set in_channels and in_index "
            f"to lists, finest first, got in_channels={in_channels}"
        )


def _drop_stock_head_options(options: dict, head_name: str) -> dict:
    """Remove the options that belong to mmseg's own heads.

    A config that overrides only ``type`` inherits the options of the previous head. A misspelled
    option belongs to no head, so it is kept and raises an error later.
    """
    unknown_names = options.keys() - inspect.signature(BaseDecodeHead.__init__).parameters.keys()
    if not unknown_names:
        return options
    stock_names: set[str] = set()
    for _, head_class in inspect.getmembers(decode_heads, inspect.isclass):
        stock_names.update(inspect.signature(head_class.__init__).parameters)
    ignored_names = unknown_names & stock_names
    if ignored_names:
        print_log(
            f"{head_name} ignores the options {', '.join(sorted(ignored_names))}", logger="current"
        )
    return {name: value for name, value in options.items() if name not in ignored_names}
