"""Load, complete and validate configs. Finding and listing them does not import torch."""

from typing import TYPE_CHECKING

from mmseg_polyp.utils.lazy_imports import create_lazy_getattr

if TYPE_CHECKING:
    from .completion import complete_config
    from .dumping import dump_standalone_config
    from .loading import load_config
    from .lookup import find_config, get_configs_directory, list_bundled_configs
    from .splits import hold_out_validation, select_fold
    from .validation import validate_config

__all__ = [
    "complete_config",
    "dump_standalone_config",
    "find_config",
    "get_configs_directory",
    "hold_out_validation",
    "list_bundled_configs",
    "load_config",
    "select_fold",
    "validate_config",
]

__getattr__ = create_lazy_getattr(
    __name__,
    {
        "complete_config": ".completion",
        "dump_standalone_config": ".dumping",
        "find_config": ".lookup",
        "get_configs_directory": ".lookup",
        "hold_out_validation": ".splits",
        "list_bundled_configs": ".lookup",
        "load_config": ".loading",
        "select_fold": ".splits",
        "validate_config": ".validation",
    },
)
