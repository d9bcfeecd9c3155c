"""The logits of a frame, saved so that postprocessing can be repeated without the network."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from mmseg_polyp.field_of_view.field_of_view import FieldOfView

from ..sample_scoring import Sample


class RecordedFrame(NamedTuple):
    """One frame after the network and before postprocessing.

    Attributes:
        sample: The frame and its ground truth.
        is_labeled: Whether it is scored. Unlabeled frames of a clip only feed the tracker.
        view: Its field of view.
        path: The file of its arrays.
    """

    sample: Sample
    is_labeled: bool
    view: FieldOfView
    path: Path

    def write_arrays(self, logits: np.ndarray, gray: np.ndarray | None) -> None:
        """Save the arguments of ``Postprocessor.process_frame``. Only clips have ``gray``."""
        with self.path.open("wb") as file:
            np.save(file, logits)
            if gray is not None:
                np.save(file, gray)

    def read_arrays(self) -> tuple[np.ndarray, np.ndarray | None]:
        """Return the arguments of :meth:`write_arrays`."""
        with self.path.open("rb") as file:
            return np.load(file), np.load(file) if self.sample.frame.clip else None
