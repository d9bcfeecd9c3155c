"""Hooks, optimizer components and wrappers for mmengine's stock ``Runner``."""

from .atomic_backend import AtomicBackend
from .hooks import (
    CurvesHook,
    DisableTF32Hook,
    DistillHook,
    DMRHook,
    EarlyStoppingStateHook,
    LossGuardHook,
    MaskHook,
    ModelInfoHook,
    SeedHook,
    SmallFirstHook,
    SpeedHook,
    TrainStepHook,
    ValLossHook,
    is_early_stopped,
)
from .optimizers import BFloat16OptimWrapper, LayerDecayConstructor
from .runner_utils import unwrap_segmentor
from .synced_data_parallel import SyncedDataParallel

__all__ = [
    "AtomicBackend",
    "BFloat16OptimWrapper",
    "CurvesHook",
    "DMRHook",
    "DisableTF32Hook",
    "DistillHook",
    "EarlyStoppingStateHook",
    "LayerDecayConstructor",
    "LossGuardHook",
    "MaskHook",
    "ModelInfoHook",
    "SeedHook",
    "SmallFirstHook",
    "SpeedHook",
    "SyncedDataParallel",
    "TrainStepHook",
    "ValLossHook",
    "is_early_stopped",
    "unwrap_segmentor",
]
