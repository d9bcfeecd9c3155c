import gc

import pytest
import torch
from helpers import train_briefly

from mmseg_polyp.engine import DisableTF32Hook, SeedHook
from mmseg_polyp.utils.devices import disable_tf32


def test_tf32_is_disabled_only_during_the_test():
    hook = DisableTF32Hook()
    hook.before_test(runner=None)
    is_allowed_during_test = torch.backends.cudnn.allow_tf32
    hook.after_test(runner=None)
    assert not is_allowed_during_test
    assert torch.backends.cudnn.allow_tf32


def test_failed_run_leaves_the_restored_settings():
    hook = DisableTF32Hook()
    with disable_tf32():
        hook.before_test(runner=None)
    del hook
    gc.collect()
    assert torch.backends.cudnn.allow_tf32


def test_training_leaves_tf32_enabled(small_data_root, monkeypatch):
    def report_setting(hook, runner, **kwargs):
        raise KeyboardInterrupt(f"allow_tf32={torch.backends.cudnn.allow_tf32}")

    monkeypatch.setattr(SeedHook, "before_train_iter", report_setting)
    with pytest.raises(KeyboardInterrupt, match="allow_tf32=True"):
        train_briefly("demo_pld", small_data_root, "run", epochs=1)
