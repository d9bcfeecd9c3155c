"""Parse, format and check overrides of config keys, which mmseg calls ``cfg_options``."""

import inspect
import logging
from argparse import ArgumentParser, Namespace
from collections.abc import Mapping, Sequence
from typing import Any

from mmengine import Config, DictAction

from mmseg_polyp.checkpoint.config_utils import flatten_config
from mmseg_polyp.errors import ConfigError

logger = logging.getLogger("mmseg_polyp")

# Top-level keys that mmengine or mmseg's tools read, but that are not parameters of Runner.
EXTRA_RUNNER_KEYS = {
    "activation_checkpointing",
    "compile",
    "custom_imports",
    "efficient_conv_bn_eval",
    "find_unused_parameters",
    "model_wrapper_cfg",
    "runner_type",
    "strategy",
    "sync_bn",
    "tta_model",
    "tta_pipeline",
}


def get_runner_keys() -> set[str]:
    """Return the top-level config keys that mmengine or mmseg's tools read."""
    from mmengine.runner import Runner

    return (set(inspect.signature(Runner).parameters) - {"cfg"}) | EXTRA_RUNNER_KEYS


def parse_cfg_options(assignments: Sequence[str]) -> dict[str, Any]:
    """Parse ``KEY=VALUE`` strings as mmseg's tools do."""
    for assignment in assignments:
        if "=" not in assignment:
            raise ConfigError(f"a config override takes KEY=VALUE, not {assignment}")
    namespace = Namespace()
    DictAction([], "cfg_options")(ArgumentParser(), namespace, assignments)
    return namespace.cfg_options


def format_cfg_options(cfg_options: Mapping[str, Any]) -> list[str]:
    """Format overrides as ``KEY=VALUE`` strings: the inverse of :func:`parse_cfg_options`."""
    assignments = []
    for key, value in flatten_cfg_options(cfg_options).items():
        assignment = f"{key}={value}"
        if parse_cfg_options([assignment])[key] != value:
            raise ConfigError(
                f"{assignment} cannot be passed to a subprocess: set it in the config"
            )
        assignments.append(assignment)
    return assignments


def flatten_cfg_options(cfg_options: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Replace nested dicts with dotted keys. Lists remain values."""
    flat_options = {}
    for key, value in cfg_options.items():
        if isinstance(value, Mapping) and value:
            flat_options.update(flatten_cfg_options(value, f"{prefix}{key}."))
        else:
            flat_options[f"{prefix}{key}"] = value
    return flat_options


def check_cfg_options(
    cfg_options: Mapping[str, Any], cfg: Config, referenced_names: set[str]
) -> None:
    """Report overrides that would silently have no effect, or that mmengine would misread.

    Args:
        cfg_options: The overrides, before they are merged.
        cfg: The config.
        referenced_names: The variables that the source of ``cfg`` or of its bases reads.
    """
    runner_keys = get_runner_keys()
    hint = (
        "Give the full key of a setting, such as optim_wrapper.optimizer.lr; "
        "mmseg-polyp configs NAME --copy FILE shows them all"
    )
    for key in cfg_options:
        name = key.partition(".")[0]
        if name in runner_keys:
            continue
        if name in cfg and name in referenced_names:
            raise ConfigError(
                f"overriding {key} has no effect, because the config has already used the "
                f"variable {name}. {hint}"
            )
        # A custom hook may read any key from runner.cfg.
        logger.warning(f"{key} is not read by the runner, so it may have no effect. {hint}")
    for key, value in flatten_config(dict(cfg.items())):
        # mmengine parses 0,001 as a list.
        if isinstance(value, float) and isinstance(cfg_options.get(key), list):
            raise ConfigError(f"{key} is one number: write it with a point, and no comma")
