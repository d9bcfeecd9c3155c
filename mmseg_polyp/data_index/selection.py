"""Select frames according to the arguments of a dataset config."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path

from mmseg_polyp.errors import ConfigError, DatasetError

from .indexing import index_dataset, index_directory_pair
from .records import DataIndex, FrameRecord, group_by_clip, group_by_subset
from .split_lists import select_listed_frames
from .splits import (
    assign_groups,
    encode_groups,
    partition_by_hash_range,
    select_patient_range,
    select_split,
)

MATCH_ALL_STEMS = ".*"
AUTOMATIC_GROUPS = "auto"


@dataclass
class FrameSelection:
    """The dataset arguments that select frames. They are applied in the order of this list.

    Attributes:
        data_root: A directory in a recognized layout, or a manifest.
        folder: A subdirectory of ``data_root`` to index instead, or a glob such as ``"Test*"``.
        data_prefix: As in mmseg, the directories ``img_path`` and ``seg_map_path``.
        ann_file: A manifest or, as in mmseg, a text file with one image name per line.
        split: Defaults to ``train``, or to ``test`` in ``test_mode``. It does not apply to data
            that states no splits, or that a text file lists.
        stems: A regular expression. Only the frames whose name matches it in full are kept.
        groups: The patients and images that ``cut`` and ``held_out`` keep together, as
            ``encode_groups`` writes them. ``train`` and ``test`` set it. ``"auto"`` computes it
            for a ``cut`` under any other script.
        cut: The range of the shuffled patients to keep: ``(0, 0.8)`` is the first 80%.
        cut_seed: The seed of that shuffle.
        cut_frames: Whether ``cut`` may separate the still images of one patient, as SSFormer's
            splits do.
        name: A prefix for the subset names, to distinguish them from another dataset's.
        held_out: The hash range (see ``compute_hash_range``) of the patients that are reserved for
            validation or for a fold. They are excluded or, in ``test_mode``, the only ones kept.
        use_unmasked: Whether to keep still images and clips that have no mask. Ignored in
            ``test_mode``.
        test_mode: Whether the frames are for validation or testing.
    """

    data_root: str | Path | None = None
    folder: str = ""
    data_prefix: Mapping[str, str] | None = None
    ann_file: str = ""
    split: str = ""
    stems: str = MATCH_ALL_STEMS
    cut: Sequence[float] = (0, 1)
    cut_seed: int = 0
    cut_frames: bool = False
    name: str = ""
    held_out: Sequence[float] | None = None
    test_mode: bool = False
    use_unmasked: bool = False
    groups: str | None = None

    @classmethod
    def from_options(cls, options: Mapping) -> FrameSelection:
        """Create a selection from a dataset config, ignoring its other keys."""
        names = (field.name for field in fields(cls))
        return cls(**{name: options[name] for name in names if name in options})

    @property
    def is_partial(self) -> bool:
        """Whether a list, ``stems``, ``cut`` or ``held_out`` selects a part of the split."""
        has_list = bool(self.ann_file) and not self._has_manifest
        is_cut = tuple(self.cut) != (0, 1)
        return has_list or is_cut or self.stems != MATCH_ALL_STEMS or bool(self.held_out)

    def select_frames(self) -> DataIndex:
        """Return the selected frames. Raise ``DatasetError`` if none of them is labeled."""
        index = self.index_all_splits()
        if self.ann_file and not self._has_manifest:
            frames = select_listed_frames(index.frames, self._root / self.ann_file)
            warnings = index.warnings
        else:
            split = self.split or ("test" if self.test_mode else "train")
            frames, warnings = select_split(index, split, self._root / self.folder)
        if self.stems != MATCH_ALL_STEMS:
            frames = [frame for frame in frames if re.fullmatch(self.stems, frame.name)]
        assign_groups(frames, self._resolve_groups(frames))
        frames = select_patient_range(frames, self.cut, self.cut_seed, self.cut_frames)
        if self.held_out:
            held_out_frames, other_frames = partition_by_hash_range(
                frames, self.held_out, self.cut_seed
            )
            frames = held_out_frames if self.test_mode else other_frames
        if self.name:
            for frame in frames:
                frame.subset = f"{self.name}/{frame.subset}"

        keeps_unmasked = self.use_unmasked and not self.test_mode
        usable_frames = frames if keeps_unmasked else _drop_unlabeled_clips(frames)
        if not usable_frames:
            raise DatasetError(
                f"no labelled frames of {self._root} remain. If cut or a validation fraction is "
                "set, the dataset has too few patients for it"
            )
        dropped_count = len(frames) - len(usable_frames)
        if dropped_count:
            warning = f"skipped {dropped_count} unlabelled frames that are in no labelled clip"
            warnings = [*warnings, warning]
        model_labelled_count = sum(frame.is_model_labelled for frame in usable_frames)
        if model_labelled_count and self.test_mode:
            warning = f"{model_labelled_count} frames are scored against model-labelled masks"
            warnings = [*warnings, warning]
        return DataIndex(usable_frames, warnings)

    def index_all_splits(self) -> DataIndex:
        """Return every frame that ``data_root``, ``folder``, ``data_prefix`` or a manifest has."""
        root = self._root
        if not (self.data_root or self.data_prefix or self.ann_file):
            raise DatasetError("data_root is not set: set it (--data-root) to the dataset's path")
        if not root.exists():
            raise DatasetError(
                f"data_root {root} does not exist: set it (--data-root) to the dataset's path"
            )
        if self._has_manifest:
            return index_dataset(root / self.ann_file)
        if self.data_prefix:
            if set(self.data_prefix) != {"img_path", "seg_map_path"}:
                raise ConfigError(
                    "data_prefix must have the keys img_path and seg_map_path, "
                    f"got {sorted(self.data_prefix)}"
                )
            return index_directory_pair(
                root / self.data_prefix["img_path"], root / self.data_prefix["seg_map_path"]
            )
        if self.folder:
            return self._index_subdirectories()
        return index_dataset(root)

    def _resolve_groups(self, frames: Sequence[FrameRecord]) -> str:
        if self.groups != AUTOMATIC_GROUPS:
            return self.groups or ""
        if tuple(self.cut) == (0, 1) or self.cut_frames:
            return ""
        # Imported here, since it loads SciPy.
        from .grouping import find_groups

        return encode_groups(find_groups(frames))

    def _index_subdirectories(self) -> DataIndex:
        """Index the subdirectories of ``data_root`` that ``folder`` names or matches."""
        root = self._root
        is_pattern = "*" in self.folder
        if not is_pattern and (root / self.folder).exists():
            return index_dataset(root / self.folder)
        directories = [path for path in sorted(root.glob(self.folder)) if path.is_dir()]
        if directories:
            indexes = [index_dataset(path, subset_prefix=path.name) for path in directories]
            return DataIndex(
                [frame for index in indexes for frame in index.frames],
                [warning for index in indexes for warning in index.warnings],
            )
        # To test on one subset, users set data_root to that subset's directory.
        if self.test_mode:
            index = index_dataset(root)
            has_one_subset = len(group_by_subset(index.frames)) == 1
            if has_one_subset or (is_pattern and any(frame.split for frame in index.frames)):
                return index
        raise DatasetError(f"{root} contains no {self.folder}, the value of dataset.folder")

    @property
    def _root(self) -> Path:
        return Path(self.data_root or "").expanduser()

    @property
    def _has_manifest(self) -> bool:
        return self.ann_file.lower().endswith(".csv")


def _drop_unlabeled_clips(frames: Sequence[FrameRecord]) -> list[FrameRecord]:
    """Drop still images and clips with no label. Frames with an error remain, for validation."""
    usable_frames = []
    for clip_frames in group_by_clip(frames):
        if any(frame.mask or frame.error for frame in clip_frames):
            usable_frames += clip_frames
    return usable_frames
