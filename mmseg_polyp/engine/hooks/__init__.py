"""Hooks for training, validation and testing. Configs declare them in ``default_hooks``."""

from .curves_hook import CurvesHook
from .disable_tf32_hook import DisableTF32Hook
from .distill_hook import DistillHook
from .dmr_hook import DMRHook
from .early_stopping_state_hook import EarlyStoppingStateHook, is_early_stopped
from .loss_guard_hook import LossGuardHook
from .mask_hook import MaskHook
from .model_info_hook import ModelInfoHook
from .seed_hook import SeedHook
from .small_first_hook import SmallFirstHook
from .speed_hook import SpeedHook
from .train_step_hook import TrainStepHook
from .val_loss_hook import ValLossHook

__all__ = [
    "CurvesHook",
    "DMRHook",
    "DisableTF32Hook",
    "DistillHook",
    "EarlyStoppingStateHook",
    "LossGuardHook",
    "MaskHook",
    "ModelInfoHook",
    "SeedHook",
    "SmallFirstHook",
    "SpeedHook",
    "TrainStepHook",
    "ValLossHook",
    "is_early_stopped",
]
