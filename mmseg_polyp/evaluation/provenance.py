"""The provenance of a results file: the weights, data and options that produced it."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from mmseg_polyp import __version__

# Maps each field that describes a tested model to its key in a results file.
MODEL_RECORD_KEYS = {
    "config_name": "config",
    "weights_hash": "weights",
    "iteration": "iteration",
    "seed": "seed",
    "fold": "fold",
    "training_config_hash": "recipe",
    "training_data_hash": "training_data",
    "test_data_hash": "data",
    "leaked_frame_count": "seen",
}
# Moving a checkpoint or a dataset does not change the results, so `paths` is not among these.
IDENTITY_FIELDS = ("version", *MODEL_RECORD_KEYS, "options")


class ModelCost(NamedTuple):
    """The size and the speed of a tested model. Results files store these names.

    Attributes:
        parameter_count: The number of parameters.
        multiply_add_count: The multiply-adds for the first test frame, if they can be counted.
        frames_per_second: The throughput of the test loop, including reading and scoring.
        device: The name of the device on which that was measured.
    """

    parameter_count: int
    multiply_add_count: int | None
    frames_per_second: float
    device: str


@dataclass(frozen=True, kw_only=True)
class ResultsProvenance:
    """What produced a results file, which stores it under the key ``origin``.

    Results of saved predictions have only ``version``, ``options`` and ``paths``.

    Attributes:
        version: The version of mmseg_polyp that computed the results.
        config_name: The name of the training config.
        weights_hash: The hash of the state dict.
        iteration: The training iteration of the checkpoint.
        seed: The training seed.
        fold: The cross-validation fold, as ``"<index>/<count>"``.
        training_config_hash: Equal for runs that differ only in ``seed`` and ``fold``.
        training_data_hash: The hash of the training frames.
        test_data_hash: The hash of the test frames.
        leaked_frame_count: The number of test frames that are known to be training frames too.
        options: The JSON-serializable evaluation options: ``tta``, ``amp`` and ``settings`` for a
            model, and ``protocol`` for saved predictions.
        paths: The absolute input paths: ``data``, and either ``checkpoint`` or ``maps``.
        cost: The size and the speed of the model. Like ``paths``, :meth:`diff` ignores it.
    """

    version: str = __version__
    config_name: str | None = None
    weights_hash: str | None = None
    iteration: int | None = None
    seed: int | None = None
    fold: str | None = None
    training_config_hash: str | None = None
    training_data_hash: str | None = None
    test_data_hash: str | None = None
    leaked_frame_count: int | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    paths: Mapping[str, Any] = field(default_factory=dict)
    cost: ModelCost | None = None

    @property
    def model_settings(self) -> Mapping[str, Any]:
        """The inference settings of the tested model. Empty for saved predictions."""
        return self.options.get("settings", {})

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        """Deserialize the output of :meth:`to_record`."""
        model_fields: dict[str, Any] = {
            name: record.get(key) for name, key in MODEL_RECORD_KEYS.items()
        }
        return cls(
            version=record.get("version", ""),
            options=record.get("options", {}),
            paths=record.get("paths", {}),
            cost=ModelCost(**record["cost"]) if "cost" in record else None,
            **model_fields,
        )

    def to_record(self) -> dict[str, Any]:
        """Serialize to the keys of a results file. Without a model, its keys are omitted."""
        record: dict[str, Any] = {"version": self.version}
        model_record = {key: getattr(self, name) for name, key in MODEL_RECORD_KEYS.items()}
        if any(value is not None for value in model_record.values()):
            record |= model_record
        if self.cost:
            record["cost"] = self.cost._asdict()
        return record | {"options": dict(self.options), "paths": dict(self.paths)}

    def diff(self, other: ResultsProvenance, fields: Iterable[str] | None = None) -> list[str]:
        """Return the names of the ``fields`` that differ, by default ``IDENTITY_FIELDS``.

        Values are compared as JSON, so a tuple equals the list that a results file stores for it.
        """
        return [
            name
            for name in (IDENTITY_FIELDS if fields is None else fields)
            if self._serialize_field(name) != other._serialize_field(name)
        ]

    def _serialize_field(self, name: str) -> str:
        return json.dumps(getattr(self, name), sort_keys=True)
