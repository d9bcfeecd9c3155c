"""One optimizer kernel launch for all parameter groups that have equal settings."""

from collections.abc import Sequence
from typing import Any

from torch.optim import SGD, Adam, AdamW, Optimizer
from torch.utils.hooks import RemovableHandle

# These optimizers update each parameter independently, and store no state in a group.
MERGEABLE_OPTIMIZERS = (SGD, Adam, AdamW)


def merge_groups_during_steps(optimizer: Optimizer) -> list[RemovableHandle]:
    """Merge equal groups for the duration of each ``optimizer.step()``.

    mmengine's ``paramwise_cfg`` creates one group per parameter, and a fused optimizer launches its
    kernels once per group. Schedulers and checkpoints still see the original groups.

    Returns:
        The handles of the registered step hooks.
    """
    if type(optimizer) not in MERGEABLE_OPTIMIZERS:
        return []
    original_groups: list[dict] = []

    def merge_groups(*_: Any) -> None:
        original_groups[:] = optimizer.param_groups
        optimizer.param_groups[:] = _merge_equal_groups(original_groups)

    def restore_groups(*_: Any) -> None:
        optimizer.param_groups[:] = original_groups

    return [
        optimizer.register_step_pre_hook(merge_groups),
        optimizer.register_step_post_hook(restore_groups),
    ]


def _merge_equal_groups(groups: Sequence[dict]) -> list[dict]:
    # Settings may be unhashable, and a run has few distinct ones.
    distinct_settings: list[dict] = []
    merged_groups: list[dict] = []
    for group in groups:
        settings = dict(group, params=None)
        if settings not in distinct_settings:
            distinct_settings.append(settings)
            merged_groups.append(dict(group, params=[]))
        merged_groups[distinct_settings.index(settings)]["params"] += group["params"]
    return merged_groups
