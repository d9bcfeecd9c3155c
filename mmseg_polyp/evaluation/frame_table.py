"""Per-frame results, as objects and as columns."""

from collections.abc import Mapping, Sequence
from dataclasses import MISSING, dataclass, fields
from functools import cached_property
from math import isnan
from typing import Any

import numpy as np

from .functional.frame_metrics import MaskGeometry


@dataclass
class FrameResult:
    """The metrics of one frame, and the paths of its files.

    Attributes:
        clip: The clip name. Empty for a still image.
        stem: The frame name, which is unique within the subset and the clip.
        values: See :attr:`FrameMetrics.values`.
        image_path: The input image, if there is a file.
        mask_path: The ground-truth mask, if there is a file.
        prediction_path: The probability map, if it was saved.
        references: The indices of the reference frames that a video model used.
        position: The index of the frame in its clip, counting unlabeled frames too.
        is_endpoint: Whether this is the first or the last frame of its clip.
        patient: The patient ID. Empty if it is unknown.
        time: The seconds from the start of the clip's video, if they are known.
        polyp_id: The ID of the visible polyp. Empty if the clip identifies it.
        tags: The tags of the frame in a manifest.
    """

    clip: str
    stem: str
    values: dict[str, float]
    image_path: str | None = None
    mask_path: str | None = None
    prediction_path: str | None = None
    references: list[int] | None = None
    position: int = 0
    is_endpoint: bool = False
    patient: str = ""
    time: float | None = None
    polyp_id: str = ""
    tags: Sequence[str] = ()

    @property
    def has_polyp(self) -> bool:
        """Whether the ground-truth mask has any foreground."""
        return not isnan(self.values["dice"])

    @property
    def geometry(self) -> MaskGeometry | None:
        """The ground-truth geometry. None for an empty mask, and in results of format 1 and 2."""
        if not self.has_polyp or "box_x" not in self.values:
            return None
        return MaskGeometry._make(self.values[name] for name in MaskGeometry._fields)


ATTRIBUTE_DEFAULTS = {
    field.name: field.default for field in fields(FrameResult) if field.name != "values"
}


class FrameTable(Sequence[FrameResult]):
    """The frames of a subset, stored by column. Objects are created on first access.

    Args:
        attributes: One list for each attribute of :class:`FrameResult` but ``values``. Those with
            a default are optional.
        values: One (N,) float64 array for each key of ``FrameResult.values``.
    """

    def __init__(self, attributes: Mapping[str, list], values: Mapping[str, np.ndarray]):
        frame_count = len(attributes["stem"])
        self.attributes = {
            name: attributes[name]
            if name in attributes or default is MISSING
            else [default] * frame_count
            for name, default in ATTRIBUTE_DEFAULTS.items()
        }
        self.values = dict(values)
        if any(len(column) != frame_count for column in self.columns.values()):
            raise ValueError(f"every column must have {frame_count} entries")

    @classmethod
    def from_frames(cls, frames: Sequence[FrameResult]) -> FrameTable:
        """Return ``frames`` as a table. All of them must have the same keys in ``values``."""
        if isinstance(frames, FrameTable):
            return frames
        attributes = {
            name: [getattr(frame, name) for frame in frames] for name in ATTRIBUTE_DEFAULTS
        }
        values = {
            key: np.array([frame.values[key] for frame in frames], float)
            for key in (frames[0].values if frames else ())
        }
        return cls(attributes, values)

    @property
    def columns(self) -> dict[str, Any]:
        """``attributes`` and ``values`` in one mapping."""
        return {**self.attributes, **self.values}

    def __len__(self) -> int:
        return len(self.attributes["stem"])

    def __getitem__(self, index: Any) -> Any:
        return self._frames[index]

    @cached_property
    def _frames(self) -> list[FrameResult]:
        values = {key: column.tolist() for key, column in self.values.items()}
        frames = []
        for index in range(len(self)):
            attributes = {name: column[index] for name, column in self.attributes.items()}
            attributes["tags"] = tuple(attributes["tags"])
            frame_values = {key: column[index] for key, column in values.items()}
            frames.append(FrameResult(values=frame_values, **attributes))
        return frames
