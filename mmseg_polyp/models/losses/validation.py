"""Detect the losses of mmseg that are incorrect for a head with one logit."""

from collections.abc import Mapping, Sequence

from mmseg.registry import MODELS

from mmseg_polyp.errors import ConfigError

type LossConfig = Mapping | Sequence[Mapping]


def find_multi_logit_loss(loss_decode: LossConfig) -> str | None:
    """Return the name of the first mmseg loss in ``loss_decode`` that needs one logit per class."""
    loss_cfgs = [loss_decode] if isinstance(loss_decode, Mapping) else loss_decode
    for loss_cfg in loss_cfgs:
        loss_class = loss_cfg["type"]
        if isinstance(loss_class, str):
            loss_class = MODELS.get(loss_class)
        if loss_class is None or not loss_class.__module__.startswith("mmseg."):
            continue
        if not _supports_single_logit(loss_class.__name__, loss_cfg):
            return loss_class.__name__
    return None


def require_single_logit_losses(loss_decode: LossConfig) -> None:
    """Raise ``ConfigError`` if a loss in ``loss_decode`` is incorrect for one logit.

    On one channel, mmseg's ``DiceLoss`` is minimized by the inverted mask, and a softmax is
    constant.
    """
    loss_name = find_multi_logit_loss(loss_decode)
    if loss_name:
        raise ConfigError(
            f"loss_decode: mmseg's {loss_name} is incorrect for a head with one logit. Set "
            "out_channels=2, or use PolypDiceLoss, PolypBCELoss or "
            "CrossEntropyLoss(use_sigmoid=True)"
        )


def _supports_single_logit(loss_name: str, loss_cfg: Mapping) -> bool:
    if loss_name == "CrossEntropyLoss":
        return bool(loss_cfg.get("use_sigmoid"))
    if loss_name == "LovaszLoss":
        return loss_cfg.get("loss_type") == "binary"
    return loss_name in ("FocalLoss", "BoundaryLoss")
