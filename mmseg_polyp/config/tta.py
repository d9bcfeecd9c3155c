"""Test-time augmentation (TTA), which mmseg configures with ``tta_model`` and ``tta_pipeline``."""

import copy
from collections.abc import Sequence

from mmengine import Config

from mmseg_polyp.checkpoint.config_utils import MASK_LOADERS, flatten_config

from .accessors import get_dataset_configs

DEFAULT_TTA_MODEL = dict(type="PolypTTAModel")


def build_flip_transform(pack_transform: dict) -> dict:
    """Build a ``TestTimeAug`` that yields the image and its horizontal and vertical flips."""
    flips = [
        dict(type="RandomFlip", prob=0.0),
        dict(type="RandomFlip", prob=1.0, direction="horizontal"),
        dict(type="RandomFlip", prob=1.0, direction="vertical"),
    ]
    return dict(type="TestTimeAug", transforms=[flips, [copy.deepcopy(pack_transform)]])


def get_test_pipeline(cfg: Config) -> list[dict]:
    """Return the pipeline of the first test dataset, or an empty list."""
    datasets = get_dataset_configs(cfg, "test")
    return (datasets[0].get("pipeline") or []) if datasets else []


def get_image_transforms(pipeline: Sequence[dict]) -> list[dict]:
    """Return ``pipeline`` without its mask loaders and its final transform, which packs."""
    return [transform for transform in pipeline[:-1] if transform["type"] not in MASK_LOADERS]


def has_mask_loader(pipeline: Sequence) -> bool:
    """Return whether ``pipeline`` loads masks, including inside a ``TestTimeAug``."""
    for transform in pipeline:
        if isinstance(transform, list | tuple):
            if has_mask_loader(transform):
                return True
        elif transform["type"] in MASK_LOADERS or has_mask_loader(transform.get("transforms", ())):
            return True
    return False


def add_mask_loader(pipeline: Sequence[dict], mask_loader: dict | None = None) -> list[dict]:
    """Return a copy of ``pipeline`` that loads masks immediately before it packs its results."""
    pipeline = copy.deepcopy(list(pipeline))
    if not pipeline or has_mask_loader(pipeline):
        return pipeline
    mask_loader = mask_loader or dict(type="LoadAnnotations")
    if pipeline[-1]["type"] == "TestTimeAug":
        # Masks are loaded after the flip, because mmseg reverses the flip of the prediction only.
        pipeline[-1]["transforms"].insert(-1, [mask_loader])
    else:
        pipeline.insert(-1, mask_loader)
    return pipeline


def is_tta_based_on_test_pipeline(cfg: Config) -> bool:
    """Return whether ``tta_pipeline`` is the test pipeline with a final ``TestTimeAug``."""
    test_pipeline = get_test_pipeline(cfg)
    if not cfg.get("tta_pipeline") or not test_pipeline:
        return False
    tta_settings = dict(flatten_config(cfg.tta_pipeline[:-1]))
    return tta_settings == dict(flatten_config(get_image_transforms(test_pipeline)))


def rebase_tta_pipeline(cfg: Config) -> None:
    """Replace the transforms before the final ``TestTimeAug`` with those of the test pipeline."""
    test_pipeline = get_test_pipeline(cfg)
    if cfg.get("tta_pipeline") and test_pipeline:
        image_transforms = copy.deepcopy(get_image_transforms(test_pipeline))
        cfg.tta_pipeline = [*image_transforms, cfg.tta_pipeline[-1]]


def get_custom_tta_settings(cfg: Config) -> dict:
    """Return the TTA settings under dotted keys, or an empty dict for the default three flips."""
    pack_transform = get_test_pipeline(cfg)[-1]
    default_transform = build_flip_transform(pack_transform)
    is_default = (
        is_tta_based_on_test_pipeline(cfg)
        and cfg.tta_model == DEFAULT_TTA_MODEL
        and cfg.tta_pipeline[-1] in (default_transform, *add_mask_loader([default_transform]))
    )
    if is_default:
        return {}
    settings = flatten_config(dict(tta_model=cfg.tta_model, tta_pipeline=cfg.tta_pipeline))
    return {key: str(value) for key, value in settings}


def enable_tta(cfg: Config) -> None:
    """Wrap the model in ``cfg.tta_model``, and give each test dataset ``cfg.tta_pipeline``."""
    is_based_on_test_pipeline = is_tta_based_on_test_pipeline(cfg)
    for dataset in get_dataset_configs(cfg, "test"):
        pipeline = cfg.tta_pipeline
        if is_based_on_test_pipeline:
            # Concatenated datasets may differ in their preprocessing.
            pipeline = [*get_image_transforms(dataset.pipeline), pipeline[-1]]
        for transform in dataset.pipeline:
            if transform["type"] in MASK_LOADERS:
                pipeline = add_mask_loader(pipeline, transform)
        dataset.pipeline = copy.deepcopy(pipeline)
    cfg.model = dict(cfg.tta_model, module=cfg.model)
