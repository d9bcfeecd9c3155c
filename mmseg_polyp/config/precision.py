"""Enable automatic mixed precision (AMP) in a config."""

import torch
from mmengine import Config
from mmengine.device import get_device
from mmengine.logging import print_log

from mmseg_polyp.utils.devices import supports_bfloat16


def get_amp_dtype() -> torch.dtype | None:
    """Return the dtype that speeds up mmengine's device. If there is none, log that."""
    device = torch.device(get_device())
    if supports_bfloat16(device):
        return torch.bfloat16
    if device.type == "cuda":
        return torch.float16
    print_log(f"This {device.type} has no bfloat16 instructions, so amp runs in float32.")
    return None


def enable_amp_training(cfg: Config) -> None:
    """Train in bfloat16 or, on an older GPU, in float16 with loss scaling."""
    if cfg.optim_wrapper.get("type", "OptimWrapper") != "OptimWrapper":
        return
    dtype = get_amp_dtype()
    if dtype == torch.bfloat16:
        cfg.optim_wrapper.type = "BFloat16OptimWrapper"
    elif dtype == torch.float16:
        cfg.optim_wrapper.type = "AmpOptimWrapper"


def enable_amp_testing(cfg: Config) -> bool:
    """Test in the dtype of AMP training and of ``predict``. Return whether the device has one."""
    dtype = get_amp_dtype()
    if dtype is None:
        return False
    # mmengine's fp16 flag enables autocast with its default dtype, which is float16 on a GPU.
    cfg.test_cfg.fp16 = True
    if get_device() == "cuda":
        torch.set_autocast_dtype("cuda", dtype)
    return True
