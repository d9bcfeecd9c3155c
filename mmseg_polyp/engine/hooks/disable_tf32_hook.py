"""Full float32 precision for tests on GPUs."""

from contextlib import ExitStack
from typing import Any

import torch
from mmengine.hooks import Hook
from mmengine.runner import Runner
from mmseg.registry import HOOKS

from mmseg_polyp.utils.devices import disable_tf32


@HOOKS.register_module()
class DisableTF32Hook(Hook):
    """Disable TF32 for the duration of a test, and then restore torch's settings.

    ``test_model`` does the same, so a config with this hook gets the same scores under mmseg's own
    script. Training and its validation use TF32 as torch is configured to.
    """

    priority = "HIGHEST"

    def __init__(self) -> None:
        self._exit_stack = ExitStack()

    def before_test(self, runner: Runner) -> None:
        """Disable TF32, unless the caller has done so."""
        backends: Any = torch.backends
        operations = (backends.cuda.matmul, backends.cudnn.conv)
        # After an exception, a nested context would exit at garbage collection, and would
        # overwrite the settings that the caller has restored by then.
        if any(operation.fp32_precision != "ieee" for operation in operations):
            self._exit_stack.enter_context(disable_tf32())

    def after_test(self, runner: Runner) -> None:
        """Restore the previous settings."""
        self._exit_stack.close()
