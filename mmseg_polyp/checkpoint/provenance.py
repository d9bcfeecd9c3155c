"""The record of what produced a model's weights, and the comparison of two such records."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from mmseg_polyp.utils.hashing import hash_values

from .config_utils import flatten_config, to_builtin
from .constants import METADATA_KEY
from .migrations import convert_dataloader_to_format_2, normalize_training_config

if TYPE_CHECKING:
    from mmengine import Config

# Maps each field of Provenance to its key in stored files.
STORED_KEYS = {
    "version": "version",
    "config_name": "config",
    "training_config": "recipe",
    "fold": "fold",
    "initial_weights": "start",
    "data_hash": "data",
    "frame_size": "frame_size",
    "training_image_hashes": "seen",
    "sampled_frame_hashes": "sample",
    "source_format_version": "format_version",
    "calibration": "calibration",
}
# The record of a training run has these keys even if their value is None.
NULLABLE_KEYS = ("fold", "data", "frame_size")

TRAINING_SECTIONS = (
    "model",
    "train_dataloader",
    "train_cfg",
    "optim_wrapper",
    "param_scheduler",
    "data_preprocessor",
    "auto_scale_lr",
    "custom_hooks",
)
# The only default hooks that affect the weights.
WEIGHT_AFFECTING_HOOKS = ("SmallFirstHook", "EMAHook")
# These keys set paths, speed or evaluation. A dotted key that contains one is not recorded.
IGNORED_KEYS = {
    "data_root",
    "data_prefix",
    "ann_file",
    "folder",
    "_scope_",
    "init_cfg",
    "pretrained",
    "num_workers",
    "persistent_workers",
    "pin_memory",
    "prefetch_factor",
    "cache",
    "fused",
    "val_interval",
    "val_begin",
    "dynamic_intervals",
    "test_cfg",
    "threshold",
}
INITIAL_WEIGHT_KEYS = {"init_cfg", "pretrained", "load_from"}


class Difference(NamedTuple):
    """One key whose value differs between a stored record and the current one.

    Attributes:
        key: The dotted config key.
        stored: The stored value, or None if the key is absent.
        current: The current value, or None if the key is absent.
        field: The field of :class:`Provenance` that holds the key, if any.
    """

    key: str
    stored: Any
    current: Any
    field: str = ""

    def __str__(self) -> str:
        return f"{self.key} was {self.stored} and is now {self.current}"


@dataclass(frozen=True)
class Provenance:
    """What produced a model's weights. A field that was not recorded is None.

    Attributes:
        version: The version of mmseg_polyp that wrote the file.
        config_name: The stem of the config file.
        training_config: The settings that affect the weights, by dotted key.
        fold: The cross-validation fold, such as ``"2/5"``.
        initial_weights: The ``init_cfg``, ``pretrained`` and ``load_from`` settings, by dotted key.
        data_hash: The hash of all training frames and their masks.
        frame_size: The (width, height) of the first training frame.
        training_image_hashes: The hash of each image that the weights were trained on.
        sampled_frame_hashes: The hashes of a sample of the training frames, in files that do not
            list every image.
        source_format_version: The format that the file was migrated from.
        calibration: The data, the limits and the scores with which ``calibrate`` chose the
            operating point.
        seed: The random seed. mmengine stores it in ``checkpoint["meta"]``, so :meth:`to_dict`
            omits it.
        extra: Stored keys that have no field. They are written back unchanged.
    """

    version: str | None = None
    config_name: str | None = None
    training_config: dict[str, Any] | None = None
    fold: str | None = None
    initial_weights: dict[str, Any] | None = None
    data_hash: str | None = None
    frame_size: tuple[int, int] | None = None
    training_image_hashes: Sequence[str] | None = None
    sampled_frame_hashes: Sequence[str] | None = None
    source_format_version: int | None = None
    calibration: dict[str, Any] | None = None
    seed: int | None = None
    extra: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def from_config(
        cls,
        cfg: Config,
        world_size: int,
        *,
        data_hash: str | None = None,
        frame_size: tuple[int, int] | None = None,
        training_image_hashes: Sequence[str] | None = None,
    ) -> Provenance:
        """Describe the run that trains the completed config ``cfg`` in ``world_size`` processes."""
        return cls(
            config_name=Path(cfg.filename).stem if cfg.filename else "",
            training_config=get_training_config(cfg, world_size),
            fold=cfg.get("fold"),
            initial_weights=_get_initial_weights(cfg),
            data_hash=data_hash,
            frame_size=frame_size,
            training_image_hashes=training_image_hashes,
            seed=(cfg.get("randomness") or {}).get("seed"),
        )

    @classmethod
    def from_checkpoint(cls, checkpoint: Mapping) -> Provenance:
        """Read the provenance and the seed of a loaded checkpoint, which may have neither."""
        meta = checkpoint.get("meta", {})
        provenance = cls.from_dict(meta.get(METADATA_KEY, {}).get("origin", {}))
        return replace(provenance, seed=meta.get("seed"))

    @classmethod
    def from_dict(cls, record: Mapping) -> Provenance:
        """Deserialize the output of :meth:`to_dict`."""
        extra = dict(record)
        values = {name: extra.pop(key, None) for name, key in STORED_KEYS.items()}
        return cls(**values, extra=extra)

    def to_dict(self) -> dict[str, Any]:
        """Serialize with the keys of the stored format."""
        is_training_run = self.training_config is not None
        record = {}
        for name, key in STORED_KEYS.items():
            value = getattr(self, name)
            if value is not None or (is_training_run and key in NULLABLE_KEYS):
                record[key] = value
        return to_builtin(record | self.extra)

    def merge(self, other: Provenance) -> Provenance:
        """Return a copy in which every field that ``other`` records has ``other``'s value."""
        recorded = {name: value for name, value in vars(other).items() if value is not None}
        recorded["extra"] = self.extra | other.extra
        return replace(self, **recorded)

    def inherit_from(self, previous: Provenance, resumed: bool) -> Provenance:
        """Return the provenance of this run if it starts from the weights of ``previous``.

        Args:
            previous: The provenance of the loaded checkpoint. Its training images are added,
                since the weights still depend on them.
            resumed: Whether this run continues that one, and so keeps its ``config_name`` and
                ``initial_weights``.
        """
        hashes = sorted(self.get_known_hashes() | previous.get_known_hashes())
        provenance = replace(self, training_image_hashes=hashes)
        if not resumed:
            return provenance
        return provenance.merge(
            Provenance(config_name=previous.config_name, initial_weights=previous.initial_weights)
        )

    def get_known_hashes(self) -> set[str]:
        """Return the hashes of all images and frames that are recorded as training data."""
        return {*(self.training_image_hashes or ()), *(self.sampled_frame_hashes or ())}

    def hash_training_config(self, fold: str | None = None) -> str | None:
        """Return a hash that is equal for runs that differ only in seed and fold index.

        Args:
            fold: The fold that the model is tested on, such as ``"2/5"``, if any.

        Returns:
            The hash, or None if no training config is recorded.
        """
        settings = self.training_config or {}
        fold_count = None
        if fold:
            settings = {key: v for key, v in settings.items() if not key.endswith("held_out")}
            fold_count = fold.split("/")[1]
        if not settings:
            return None
        return hash_values(settings, self.initial_weights, fold_count)

    def diff(self, stored: Provenance) -> list[Difference]:
        """List the differences between this run and ``stored``. An empty list means the same run.

        The training config and the initial weights are compared if both sides record them, the
        seed if this run sets one, and the data if ``stored`` records its hash.
        """
        differences = []
        if self.training_config is not None and stored.training_config is not None:
            differences += find_differences(
                normalize_training_config(stored.training_config),
                normalize_training_config(self.training_config),
                "training_config",
            )
        if self.seed is not None and self.seed != stored.seed:
            differences.append(Difference("randomness.seed", stored.seed, self.seed, "seed"))
        if stored.data_hash and stored.data_hash != self.data_hash:
            differences.append(Difference("data", stored.data_hash, self.data_hash, "data_hash"))
        if self.initial_weights is not None and stored.initial_weights is not None:
            differences += find_differences(
                stored.initial_weights, self.initial_weights, "initial_weights"
            )
        return differences


def find_differences(
    stored: Mapping[str, Any], current: Mapping[str, Any], field_name: str = ""
) -> list[Difference]:
    """Compare two flat mappings. An absent key differs from every value, including None.

    Args:
        stored: The values that a file records, by dotted key.
        current: The values of the current run. Its keys come first in the result.
        field_name: The ``field`` of each returned difference.
    """
    absent = object()
    return [
        Difference(key, stored.get(key), current.get(key), field_name)
        for key in dict.fromkeys([*current, *stored])
        if stored.get(key, absent) != current.get(key, absent)
    ]


def get_training_config(cfg: Mapping, world_size: int) -> dict[str, Any]:
    """Return the settings of ``cfg`` that affect the trained weights, by dotted key."""
    sections = {key: to_builtin(cfg[key]) for key in TRAINING_SECTIONS if cfg.get(key)}
    if "train_dataloader" in sections:
        sections["train_dataloader"] = convert_dataloader_to_format_2(sections["train_dataloader"])
    sections["default_hooks"] = {
        name: hook
        for name, hook in to_builtin(cfg.get("default_hooks") or {}).items()
        if hook and hook.get("type") in WEIGHT_AFFECTING_HOOKS
    }
    settings: dict[str, Any] = {}
    for key, value in flatten_config(sections):
        if value is None or not IGNORED_KEYS.isdisjoint(key.split(".")):
            continue
        # Mixed precision selects the wrapper for the hardware, and a run may move to another GPU.
        if key == "optim_wrapper.type":
            continue
        is_builtin = isinstance(value, str | int | float | list)
        settings[key] = value if is_builtin else type(value).__name__
    settings["processes"] = world_size
    return settings


def _get_initial_weights(cfg: Config) -> dict[str, str]:
    """Return the settings that name the initial weights. A resumed run does not open them."""
    settings = flatten_config(dict(model=to_builtin(cfg.model), load_from=cfg.get("load_from")))
    return {
        key: str(value)
        for key, value in settings
        if value and not INITIAL_WEIGHT_KEYS.isdisjoint(key.split("."))
    }
