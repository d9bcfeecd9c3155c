"""Distributed training with synchronized batch normalization."""

from typing import Any

from mmengine.model import MMDistributedDataParallel
from mmseg.registry import MODEL_WRAPPERS
from timm.layers import convert_sync_batchnorm
from torch import nn


@MODEL_WRAPPERS.register_module()
class SyncedDataParallel(MMDistributedDataParallel):
    """Convert batch normalization layers to ``SyncBatchNorm``, and wrap the model in DDP.

    It replaces ``sync_bn="torch"``, whose converter drops the activations inside timm's
    ``BatchNormAct2d`` layers.

    Args:
        module: The model to convert and wrap.
        **kwargs: The arguments of ``MMDistributedDataParallel``.
    """

    def __init__(self, module: nn.Module, **kwargs: Any):
        super().__init__(convert_sync_batchnorm(module), **kwargs)
