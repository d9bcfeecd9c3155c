"""Write a config as one self-contained file."""

from pathlib import Path

from mmengine import Config

from mmseg_polyp.checkpoint.config_utils import MASK_LOADERS, to_builtin
from mmseg_polyp.datasets.wrappers import is_polyp_dataset

from .accessors import get_dataset_configs
from .cfg_options import get_runner_keys
from .loading import load_config
from .tta import add_mask_loader, is_tta_based_on_test_pipeline


def dump_standalone_config(config: str | Path) -> str:
    """Return the source of a config with its bases inlined, for any of mmseg's own tools.

    Helper variables such as ``crop_size`` are omitted, since editing them would have no effect.

    Args:
        config: As for :func:`load_config`.
    """
    cfg = load_config(config)
    retained_keys = (get_runner_keys() | {"test_pipeline"}) - {"work_dir"}
    for key in set(cfg) - retained_keys:
        cfg.pop(key)
    if cfg.model.get("data_preprocessor"):
        cfg.pop("data_preprocessor", None)
    imports = (cfg.get("custom_imports") or {}).get("imports", [])
    if isinstance(imports, str):
        imports = [imports]
    cfg.custom_imports = dict(imports=list(dict.fromkeys(["mmseg_polyp.plugin", *imports])))
    _support_mmseg_evaluation(cfg)

    if not (cfg.get("test_dataloader") or {}).get("dataset", {}).get("pipeline"):
        return cfg.pretty_text
    # These two are expressions, so that an edit of the test dataset's pipeline reaches them.
    # mmseg's inference functions read test_pipeline.
    cfg.pop("test_pipeline", None)
    footer = "test_pipeline = test_dataloader['dataset']['pipeline']\n"
    if is_tta_based_on_test_pipeline(cfg):
        footer += _format_tta_pipeline(cfg.pop("tta_pipeline")[-1])
    return cfg.pretty_text + footer


def _support_mmseg_evaluation(cfg: Config) -> None:
    """Add what ``IoUMetric`` and mmseg's ``--show-dir`` need, and ``PolypMetric`` does not."""
    for stage in ("val", "test"):
        for dataset in filter(is_polyp_dataset, get_dataset_configs(cfg, stage)):
            dataset.pipeline = add_mask_loader(dataset.get("pipeline", ()))
    if cfg.get("tta_pipeline") and any(map(is_polyp_dataset, get_dataset_configs(cfg, "test"))):
        cfg.tta_pipeline = add_mask_loader(cfg.tta_pipeline)
    if cfg.get("visualizer") and cfg.get("default_hooks"):
        cfg.default_hooks.setdefault("visualization", dict(type="SegVisualizationHook"))


def _format_tta_pipeline(tta_transform: dict) -> str:
    return (
        Config(dict(tta_pipeline=[to_builtin(tta_transform)])).pretty_text
        + "tta_pipeline[:0] = [\n"
        + "    transform for transform in test_pipeline[:-1]\n"
        + f"    if transform['type'] not in {MASK_LOADERS}\n"
        + "]\n"
    )
