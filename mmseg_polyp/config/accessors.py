"""Read the parts of a config that mmengine accepts in several forms."""

from mmengine import Config, ConfigDict

from mmseg_polyp.datasets.wrappers import iter_leaf_datasets

STAGES = ("train", "val", "test")


def get_dataset_configs(cfg: Config, stage: str) -> list[ConfigDict]:
    """Return the datasets of ``stage`` that read files, without their wrappers."""
    dataloader = cfg.get(f"{stage}_dataloader")
    if not dataloader or not dataloader.get("dataset"):
        return []
    return list(iter_leaf_datasets(dataloader.dataset))


def get_metric_configs(cfg: Config, stage: str, metric_type: str | None = None) -> list[ConfigDict]:
    """Return the metrics of the evaluator of ``stage``: all, or those of ``metric_type``."""
    evaluator = cfg.get(f"{stage}_evaluator") or []
    if isinstance(evaluator, list | tuple):
        metrics = list(evaluator)
    else:
        metrics = evaluator.get("metrics", [evaluator])
    return [metric for metric in metrics if metric_type in (None, metric["type"])]


def get_hook_configs(cfg: Config) -> list[ConfigDict]:
    """Return the enabled entries of ``default_hooks`` and ``custom_hooks``."""
    hooks = [*(cfg.get("default_hooks") or {}).values(), *(cfg.get("custom_hooks") or ())]
    return [hook for hook in hooks if hook]
