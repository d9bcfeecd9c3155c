"""Decide whether an image has a polyp, is polyp-free or is unlabelled, and report the decisions."""

from dataclasses import dataclass, field

import numpy as np

from mmseg_polyp.errors import DatasetError

from ..records import POLYP_FREE, UNLABELLED, FrameRecord
from .annotations import (
    AnnotatedImage,
    ImageSize,
    LabelSelection,
    require_image_size,
    translate_schema_errors,
)
from .labels import has_polyp_free_label


@dataclass
class FrameLabeler:
    """Labels the images of one import. An image is polyp-free only if someone stated that.

    Attributes:
        selection: The polyp and background labels.
        empty_mask: The mask of every image with no polyp, or None to follow the source.
        used_labels: The labels that occurred so far.
        undecided_names: The images that stayed unlabelled, although the source lists them.
    """

    selection: LabelSelection
    empty_mask: str | None = None
    used_labels: set[str] = field(default_factory=set)
    undecided_names: list[str] = field(default_factory=list)

    def label_image(
        self, item: AnnotatedImage, image_size: ImageSize, record: FrameRecord
    ) -> np.ndarray | None:
        """Return the non-empty (H, W) mask of ``item``, or else set the label of ``record``."""
        record.mask = UNLABELLED
        if not item.rasterize_mask:
            return None
        with translate_schema_errors(item.name):
            mask, labels = item.rasterize_mask(self.selection, image_size)
        self.used_labels.update(labels)
        labels = labels | item.tags
        is_stated_polyp_free = has_polyp_free_label(labels - self.selection.polyp)
        if mask is not None:
            require_image_size((mask.shape[1], mask.shape[0]), image_size, item.name)
            if mask.any():
                if has_polyp_free_label(item.tags):
                    raise DatasetError(f"{item.name} has a polyp, but is tagged as polyp-free")
                return mask
        if item.tags & {"polyp", *self.selection.polyp}:
            record.is_weak_positive = True
        elif self.empty_mask is not None:
            record.mask = self.empty_mask
        elif is_stated_polyp_free or self._is_reviewed(item, labels):
            record.mask = POLYP_FREE
        else:
            self.undecided_names.append(item.name)
        record.is_model_labelled = record.is_model_labelled and record.mask == POLYP_FREE
        return None

    def summarize_labels(self) -> list[str]:
        """Return messages that list the polyp labels, the others, and the undecided images."""
        messages = []
        for description, labels in (
            ("polyp", self.used_labels & self.selection.polyp),
            ("background", self.used_labels - self.selection.polyp),
        ):
            if labels:
                messages.append(f"counted as {description}: {', '.join(sorted(labels))}")
        if self.undecided_names:
            messages.append(
                f"{len(self.undecided_names)} images, such as {min(self.undecided_names)}, are "
                "unlabelled: they have no polyp annotation, but the source does not state that "
                "they are polyp-free"
            )
        return messages

    def _is_reviewed(self, item: AnnotatedImage, labels: set[str]) -> bool:
        # A label that is not declared as background may be a polyp under another name.
        return labels <= self.selection.background if labels else item.is_reviewed
