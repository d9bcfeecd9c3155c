"""The split, subset, patient and clip that a directory's path implies."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..records import FrameRecord, infer_patient
from . import pranet
from .name_patterns import PATIENT_PATTERN, parse_split


@dataclass(frozen=True)
class PathContext:
    """The metadata that the directory names from the root to the current directory state.

    Attributes:
        parts: The directory names, without the image and mask directories.
        split: The stated split, or empty.
        patient_prefix: The path above the split directory. It distinguishes the ``case1`` of two
            datasets.
        patient: The stated patient, or empty.
        clip_depth: How many trailing ``parts`` form the clip name. 0 outside a clip.
    """

    parts: tuple[str, ...] = ()
    split: str = ""
    patient_prefix: str = ""
    patient: str = ""
    clip_depth: int = 0

    @property
    def subset(self) -> str:
        return pranet.format_subset_name(self.parts[: len(self.parts) - self.clip_depth])

    @property
    def clip(self) -> str:
        return "/".join(self.parts[len(self.parts) - self.clip_depth :])

    def enter_directory(self, name: str, allow_split: bool = True) -> PathContext:
        """Return the context of a subdirectory. Its ``name`` states a split if ``allow_split``."""
        child = replace(self, parts=(*self.parts, name))
        if self.clip_depth:
            return replace(child, clip_depth=self.clip_depth + 1)
        if PATIENT_PATTERN.fullmatch(name):
            return replace(child, patient=name.lower())
        # In train/val the inner name applies, but everything in PraNet's TestDataset is test data.
        is_split_final = self.split and any(map(pranet.is_split_directory, self.parts))
        if not allow_split or is_split_final:
            return child
        split = parse_split(name)
        if not split:
            return child
        if self.split:
            return replace(child, split=split)
        patient_prefix = "".join(f"{part}/" for part in self.parts)
        return replace(child, split=split, patient_prefix=patient_prefix)

    def assign_metadata(self, frames: Sequence[FrameRecord]) -> None:
        """Set the split, subset, clip and patient of ``frames`` in place."""
        subset, clip = self.subset, self.clip
        patient = self.patient or infer_patient(clip)
        if patient:
            patient = self.patient_prefix + patient
        for frame in frames:
            frame.split = self.split
            frame.subset = subset
            frame.clip = clip
            frame.patient = patient
            frame.is_patient_stated = bool(self.patient)
