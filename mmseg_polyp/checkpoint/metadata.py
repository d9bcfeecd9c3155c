"""Everything about a model except its weights, as plain data. No torch at import time."""

import copy
import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from mmseg_polyp import __version__

from .config_utils import (
    IMAGE_LOADERS,
    MASK_LOADERS,
    flatten_config,
    get_head_configs,
    strip_training_keys,
    to_builtin,
)
from .constants import FORMAT_VERSION, METADATA_KEY, ONNX_METADATA_VERSION
from .provenance import Provenance

if TYPE_CHECKING:
    from mmengine import Config


@dataclass
class ModelMetadata:
    """The description of a model that ``test``, ``predict`` and ``export`` all follow.

    A checkpoint stores the first four attributes (:meth:`to_dict`). The others depend on the
    defaults of the head's class, so they are resolved when the network is built for inference. An
    ONNX file, whose graph replaces ``model``, stores those and the pipeline (:meth:`to_json`).

    Attributes:
        model: The segmentor config, including normalization, classes and ``test_cfg``. Empty for
            an ONNX file.
        pipeline: The test transforms between loading an image and packing it. None if unknown.
        channels_last: Whether the network is known to run in that faster memory format.
        provenance: What produced the weights.
        threshold: The probability above which a pixel is foreground. None until it and the
            following attributes are resolved.
        tracks: The options of the ``TrackRule``, if the model has one.
        stills: The options of the ``StillRule``, if the model has one.
        align_corners: The ``align_corners`` of the upsampling from logits to the frame size.
        is_stateful: Whether the output for a frame depends on earlier frames.
    """

    model: dict
    pipeline: list[dict] | None
    channels_last: bool = False
    provenance: Provenance = field(default_factory=Provenance)
    threshold: float | None = None
    tracks: dict | None = None
    stills: dict | None = None
    align_corners: bool = False
    is_stateful: bool = False

    @classmethod
    def from_config(cls, cfg: Config) -> ModelMetadata:
        """Describe the model of ``cfg``, with the pipeline of its test or validation data."""
        model = to_builtin({"data_preprocessor": cfg.get("data_preprocessor"), **cfg.model})
        hooks = to_builtin(cfg.get("default_hooks") or {}).values()
        return cls(
            model=strip_training_keys(model),
            pipeline=_get_preprocessing_transforms(cfg),
            channels_last=any(hook and hook.get("type") == "SpeedHook" for hook in hooks),
            provenance=Provenance(version=__version__),
        )

    @classmethod
    def from_checkpoint(cls, checkpoint: Mapping) -> ModelMetadata | None:
        """Read the metadata of a loaded checkpoint, or return None if it has none."""
        meta = checkpoint.get("meta", {})
        return cls.from_dict(meta[METADATA_KEY]) if METADATA_KEY in meta else None

    @classmethod
    def from_dict(cls, record: Mapping) -> ModelMetadata:
        """Deserialize the output of :meth:`to_dict`. The result has not passed the allowlist."""
        return cls(
            model=strip_training_keys(record["model"]),
            pipeline=record["pipeline"],
            channels_last=record["channels_last"],
            provenance=Provenance.from_dict(record["origin"]),
        )

    def to_dict(self) -> dict[str, Any]:
        """Serialize for ``checkpoint["meta"][METADATA_KEY]``."""
        return {
            "format_version": FORMAT_VERSION,
            "model": copy.deepcopy(self.model),
            "pipeline": copy.deepcopy(self.pipeline),
            "channels_last": self.channels_last,
            "origin": self.provenance.to_dict(),
        }

    @classmethod
    def from_json(cls, text: str) -> ModelMetadata:
        """Deserialize the output of :meth:`to_json`.

        Raises:
            ValueError: The text is not JSON, or has an unsupported version.
        """
        record = json.loads(text, object_hook=_convert_lists_to_tuples)
        if record["version"] not in range(1, ONNX_METADATA_VERSION + 1):
            raise ValueError(
                f"its metadata has version {record['version']}: upgrade mmseg_polyp to read it"
            )
        return cls(
            model={},
            pipeline=[dict(transform) for transform in record["pipeline"]],
            threshold=float(record["threshold"]),
            tracks=record["tracks"],
            stills=record.get("stills"),
            align_corners=record["align_corners"],
            is_stateful=record["has_memory"],
        )

    def to_json(self) -> str:
        """Serialize what an ONNX graph does not contain, as one line of JSON."""
        record = {
            "version": ONNX_METADATA_VERSION,
            "pipeline": self.pipeline,
            "threshold": self.threshold,
            "tracks": self.tracks,
            "stills": self.stills,
            "align_corners": self.align_corners,
            "has_memory": self.is_stateful,
        }
        return json.dumps(record)

    @property
    def head_config(self) -> dict:
        """The config of the head that predicts, which is the last one of a cascade."""
        return get_head_configs(self.model)[-1]

    @property
    def is_endoscopic(self) -> bool:
        """Whether the pipeline has ``CropToView``. Other models may segment skin, or anything."""
        return any(transform["type"] == "CropToView" for transform in self.pipeline or ())

    def replace_pipeline(self, transforms: list[dict]) -> ModelMetadata:
        """Return a copy whose pipeline is ``transforms``, after any ``CropToView`` of this one."""
        crop = [dict(type="CropToView")] if self.is_endoscopic else []
        return replace(self, pipeline=[*crop, *transforms])

    def get_settings(self) -> dict[str, Any]:
        """Return every setting that affects the output, by dotted key."""
        return dict(flatten_config(dict(model=self.model, pipeline=self.pipeline or [])))


def _get_preprocessing_transforms(cfg: Config) -> list[dict] | None:
    """Return the test transforms of ``cfg`` without those that load files or pack the result."""
    from mmseg_polyp.datasets.wrappers import iter_leaf_datasets

    dataloader = cfg.get("test_dataloader") or cfg.get("val_dataloader")
    pipeline = next(iter_leaf_datasets(dataloader.dataset)).get("pipeline") if dataloader else None
    if pipeline is None:
        pipeline = cfg.get("test_pipeline")
    if pipeline is None:
        return None
    transforms: list[dict] = []
    for transform in strip_training_keys(to_builtin(pipeline)):
        if transform["type"] == "LoadResizedPair":
            transforms.append(dict(type="SmoothResize", size=transform["size"]))
        elif transform["type"] in IMAGE_LOADERS:
            if transform.get("to_float32"):
                transforms.append(dict(type="LoadPolypImage", to_float32=True))
        elif transform["type"] not in (*MASK_LOADERS, "PackSegInputs"):
            transforms.append(transform)
    return transforms


def _convert_lists_to_tuples(record: dict) -> dict:
    """JSON has no tuples, and mmcv's transforms require them."""
    return {key: tuple(v) if isinstance(v, list) else v for key, v in record.items()}
