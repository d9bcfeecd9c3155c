"""Checkpointing of the state of mmengine's ``EarlyStoppingHook``."""

from collections.abc import Mapping

from mmengine.hooks import CheckpointHook, EarlyStoppingHook, Hook
from mmengine.runner import Runner
from mmseg.registry import HOOKS

# The key in ``checkpoint["meta"]``.
STATE_KEY = "early_stopping"


def is_early_stopped(checkpoint_meta: Mapping) -> bool:
    """Return whether early stopping ended the run at the checkpoint with this ``meta``."""
    state = checkpoint_meta.get(STATE_KEY)
    return isinstance(state, Mapping) and bool(state.get("is_stopped"))


@HOOKS.register_module()
class EarlyStoppingStateHook(Hook):
    """Store the state of each ``EarlyStoppingHook`` in checkpoints, and restore it on resume.

    mmengine stores none of it. A resumed run would lose its best score and its count of
    validations without improvement, and a stopped run would continue to train. With this hook, the
    last checkpoint of a stopped run holds the weights at the stop and is marked as final (see
    :func:`is_early_stopped`). The hook does nothing in a run without an ``EarlyStoppingHook``.
    """

    def __init__(self) -> None:
        self._loaded_state: Mapping | None = None

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        """Add the state to ``checkpoint["meta"]``."""
        hooks = _find_hooks(runner, EarlyStoppingHook)
        if hooks:
            checkpoint["meta"][STATE_KEY] = dict(
                is_stopped=runner.train_loop.stop_training,
                monitors=[
                    dict(name=hook.monitor, best=float(hook.best_score), count=hook.wait_count)
                    for hook in hooks
                ],
            )

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        """Keep the stored state for ``before_train``, which can tell a resume from fine-tuning."""
        self._loaded_state = checkpoint.get("meta", {}).get(STATE_KEY)

    def before_train(self, runner: Runner) -> None:
        """Restore the state if the run is resumed."""
        hooks = _find_hooks(runner, EarlyStoppingHook)
        if not hooks or not self._loaded_state or runner.iter == 0:
            return
        for hook, monitor in zip(hooks, self._loaded_state["monitors"], strict=False):
            if hook.monitor == monitor["name"]:
                hook.best_score = monitor["best"]
                hook.wait_count = monitor["count"]
        if self._loaded_state["is_stopped"]:
            runner.logger.warning(
                f"Early stopping ended this run at iteration {runner.iter}, so it is not trained "
                "further. To continue from its weights, set load_from and a new work_dir."
            )
            runner.train_loop.stop_training = True

    def after_val(self, runner: Runner) -> None:
        """Save the current step's checkpoint again, since mmengine saves it before validation."""
        if not _find_hooks(runner, EarlyStoppingHook):
            return
        for hook in _find_hooks(runner, CheckpointHook):
            # CheckpointHook.before_train sets this, so it is absent in Runner.val().
            if not hasattr(hook, "file_backend"):
                continue
            step = runner.epoch if hook.by_epoch else runner.iter
            is_saved = (hook.last_ckpt or "").endswith(hook.filename_tmpl.format(step))
            if is_saved or (runner.train_loop.stop_training and hook.save_last):
                # The hook updates its last checkpoint in the same way after a new best score.
                meta = dict(epoch=runner.epoch, iter=runner.iter)
                hook._save_checkpoint_with_step(runner, step, meta)


def _find_hooks[HookType: Hook](runner: Runner, hook_type: type[HookType]) -> list[HookType]:
    return [hook for hook in runner.hooks if isinstance(hook, hook_type)]
