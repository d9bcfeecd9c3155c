"""Load a config by name or by path."""

import tempfile
import traceback
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from mmengine import Config, Registry
from mmseg import registry as mmseg_registry

from mmseg_polyp import plugin  # noqa: F401
from mmseg_polyp.checkpoint.migrations import migrate_config
from mmseg_polyp.errors import ConfigError, PolypError

from .accessors import STAGES, get_dataset_configs
from .base_resolution import require_single_default_hooks, resolve_package_bases
from .cfg_options import check_cfg_options, flatten_cfg_options
from .imports import add_import_directory
from .lookup import CONFIG_SUFFIXES, find_config, get_configs_directory
from .source import ConfigSource
from .tta import is_tta_based_on_test_pipeline, rebase_tta_pipeline


def load_config(
    config: str | Path,
    cfg_options: Mapping[str, Any] | None = None,
    data_root: str | Path | None = None,
) -> Config:
    """Load a config, and register the components of mmseg_polyp with mmseg.

    Args:
        config: A path, the name of a bundled config, ``mmseg::NAME`` or ``mmseg_polyp::NAME``.
        cfg_options: Overrides, with dotted keys or nested dicts.
        data_root: Replaces the ``data_root`` of every dataset.

    Returns:
        The config. ``cfg.overridden`` lists the keys of ``cfg_options``, which take precedence
        over the settings stored in a checkpoint.

    Example:
        >>> from mmseg.apis import inference_model, init_model
        >>> from mmseg_polyp.apis import get_model_path, load_config
        >>> cfg = load_config("demo_pld", {"train_cfg.max_epochs": 2}, data_root="data/polyp")
        >>> model = init_model(cfg, str(get_model_path("work_dirs/demo_pld")), device="cpu")
        >>> mask = inference_model(model, "image.png").pred_sem_seg.data
    """
    path = find_config(config)
    if path.suffix not in CONFIG_SUFFIXES:
        raise ConfigError(f"{path} is not a config; the config comes before the checkpoint")
    cfg_options = dict(cfg_options or {})
    # As for a script, so that custom_imports finds modules next to the config or in the cwd.
    add_import_directory(path.parent)
    add_import_directory(Path.cwd())
    try:
        sources = list(ConfigSource.from_file(path).iter_hierarchy())
        cfg = _read_config(sources[0])
        _merge_cfg_options(cfg, cfg_options, sources)
    # A config is a program, and may raise any exception.
    except Exception as error:
        raise ConfigError(f"cannot read {path}: {_describe_error(error)}") from error
    if "model" not in cfg:
        raise ConfigError(f"{path} defines no model")
    migrate_config(cfg)

    if data_root:
        for stage in STAGES:
            for dataset in get_dataset_configs(cfg, stage):
                dataset.data_root = str(data_root)
    # The config that a run dumped refers to that run, even after its directory has moved.
    is_in_work_dir = "experiment_name" in cfg and any(path.parent.glob("*.pth"))
    if is_in_work_dir and "work_dir" not in cfg_options:
        cfg.work_dir = str(path.parent)
    cfg.setdefault("work_dir", str(Path("work_dirs", path.stem)))
    return cfg


def _read_config(source: ConfigSource) -> Config:
    try:
        with tempfile.TemporaryDirectory() as temporary_directory:
            cfg = Config.fromfile(resolve_package_bases(source.path, Path(temporary_directory)))
    except KeyError:
        for ancestor in source.iter_hierarchy():
            require_single_default_hooks(ancestor)
        raise
    is_yaml = source.path.suffix in (".yaml", ".yml")
    settings = _normalize_values(dict(cfg.items()), _get_registered_names(), is_yaml)
    return Config(settings, cfg.text, str(source.path))


def _merge_cfg_options(cfg: Config, cfg_options: dict, sources: list[ConfigSource]) -> None:
    referenced_names = {name for source in sources for name in source.referenced_names}
    check_cfg_options(cfg_options, cfg, referenced_names)
    configs_directory = get_configs_directory().resolve()
    has_custom_tta = any(
        "tta_pipeline" in source.assigned_names | source.referenced_names
        for source in sources
        if not source.path.resolve().is_relative_to(configs_directory)
    )
    tta_follows_test = not has_custom_tta or is_tta_based_on_test_pipeline(cfg)

    cfg.merge_from_dict(cfg_options)
    cfg.overridden = list(flatten_cfg_options(cfg_options))
    # A child config or an override that changes only the test pipeline must not keep the input
    # size of its base in the tta_pipeline that it inherits.
    if tta_follows_test and not any(key.startswith("tta_pipeline") for key in cfg.overridden):
        rebase_tta_pipeline(cfg)


def _describe_error(error: Exception) -> str:
    if isinstance(error, PolypError):
        return str(error)
    # mmengine wraps an exception that a module in custom_imports raises.
    cause = error.__cause__ or error
    frames = [frame for frame, _ in traceback.walk_tb(cause.__traceback__)]
    if frames and frames[-1].f_code is Registry._register_module.__code__:
        return f"{cause.args[0]}: rename yours, or use force=True"
    return f"{type(error).__name__}: {error}"


def _normalize_values(node: Any, registered_names: Mapping[int, str], is_yaml: bool) -> Any:
    """Replace imported classes with their registered names, and YAML's ``"1e-3"`` with a float."""
    if isinstance(node, dict):
        return {
            key: _normalize_values(value, registered_names, is_yaml) for key, value in node.items()
        }
    if isinstance(node, list | tuple):
        return type(node)(_normalize_values(item, registered_names, is_yaml) for item in node)
    if is_yaml and isinstance(node, str) and ("e-" in node.lower() or "e+" in node.lower()):
        with suppress(ValueError):
            return float(node)
    return registered_names.get(id(node), node)


def _get_registered_names() -> dict[int, str]:
    """Map the ``id`` of each component in mmseg's registries to its registered name."""
    registered_names = {}
    for registry in vars(mmseg_registry).values():
        if isinstance(registry, Registry) and registry.parent:
            components = {**registry.parent.module_dict, **registry.module_dict}
            registered_names.update({id(component): name for name, component in components.items()})
    return registered_names
