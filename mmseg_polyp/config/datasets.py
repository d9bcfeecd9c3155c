"""Index and validate the datasets of a config before a runner builds them."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from mmengine import Config, ConfigDict
from mmengine.registry import DefaultScope
from mmseg.datasets import BaseSegDataset
from mmseg.registry import DATASETS

from mmseg_polyp.checkpoint.provenance import Provenance
from mmseg_polyp.data_index.records import FrameRecord, get_stem
from mmseg_polyp.data_index.selection import FrameSelection
from mmseg_polyp.data_index.validation import (
    FrameHashes,
    hash_frames,
    require_scorable,
    validate_frames,
)
from mmseg_polyp.datasets.wrappers import is_polyp_dataset
from mmseg_polyp.errors import DatasetError, PolypError
from mmseg_polyp.fileio.images import read_image_header
from mmseg_polyp.utils.hashing import hash_values

from .accessors import get_dataset_configs


class DataSummary(NamedTuple):
    """What a checkpoint or a results file records about its data.

    Attributes:
        frame_hashes: The hashes of each frame.
        data_roots: The absolute ``data_root`` of each dataset.
        frame_size: The (width, height) of the first frame, if it is readable.
    """

    frame_hashes: list[FrameHashes]
    data_roots: list[str]
    frame_size: tuple[int, int] | None

    @property
    def data_hash(self) -> str | None:
        """One hash of all frames, or None if there are none."""
        if not self.frame_hashes:
            return None
        return hash_values([hashes.frame for hashes in self.frame_hashes])

    def count_leaked_frames(self, provenance: Provenance) -> int:
        """Count the frames that the model with this ``provenance`` is known to have trained on."""
        training_hashes = provenance.get_known_hashes()
        return sum(not training_hashes.isdisjoint(hashes) for hashes in self.frame_hashes)


def select_frames(dataset: ConfigDict) -> list[FrameRecord]:
    """Return the frames that the config of a ``PolypDataset`` selects."""
    return FrameSelection.from_options(dataset).select_frames().frames


def get_available_splits(dataset: ConfigDict) -> set[str]:
    """Return the splits that the data of a ``PolypDataset`` states."""
    frames = FrameSelection.from_options(dataset).index_all_splits().frames
    return {frame.split for frame in frames if frame.split}


def summarize_data(cfg: Config, stage: str) -> DataSummary:
    """Validate and hash the data of ``stage``, so that errors precede a runner's long preamble.

    Args:
        cfg: A completed config. It is not modified.
        stage: ``"train"``, ``"val"`` or ``"test"``.
    """
    datasets = get_dataset_configs(cfg, stage)
    frames: list[FrameRecord] = []
    for dataset in filter(is_polyp_dataset, datasets):
        if stage == "val":
            _require_val_split(dataset)
        dataset_frames = select_frames(dataset)
        validate_frames(dataset_frames)
        if stage != "train":
            _require_disjoint_images(dataset_frames, frames)
            require_scorable(dataset_frames)
        frames += dataset_frames
    for dataset in datasets:
        if not is_polyp_dataset(dataset):
            frames += _iter_mmseg_dataset_frames(dataset)

    frame_size = None
    if frames:
        # mmseg's loaders may read formats that read_image_header cannot.
        with suppress(PolypError):
            frame_size = read_image_header(Path(frames[0].image_path)).size
    data_roots = [str(Path(dataset.get("data_root") or "").absolute()) for dataset in datasets]
    return DataSummary(hash_frames(frames), data_roots, frame_size)


def assign_unique_dataset_names(datasets: Sequence[ConfigDict]) -> None:
    """Set ``name`` on each dataset that has a subset name in common with an earlier dataset.

    Two hospitals may both call a subset ``test``, and must share no column and no output file.
    """
    if len(datasets) < 2:
        return
    used_names: set[str] = set()
    for dataset in datasets:
        if used_names & {frame.subset for frame in select_frames(dataset)}:
            directory = Path(dataset.get("data_root") or "", dataset.get("folder", "")).resolve()
            dataset.name = directory.stem.replace("*", "")
            while any(name.startswith(f"{dataset.name}/") for name in used_names):
                dataset.name += "+"
        used_names |= {frame.subset for frame in select_frames(dataset)}


def _require_val_split(dataset: ConfigDict) -> None:
    """mmseg's configs often reuse the test loader for validation, which must be deliberate."""
    if dataset.get("split") != "val" or dataset.get("ann_file", "").endswith(".txt"):
        return
    splits = get_available_splits(dataset)
    if splits and "val" not in splits:
        raise DatasetError(
            f"{dataset.get('data_root') or 'the data'} has no val split for val_dataloader. Hold "
            "out training patients with val_fraction (--val-fraction 0.1), set "
            "val_dataloader=None, or set val_dataloader.dataset.split=test to validate on test data"
        )


def _require_disjoint_images(frames: list[FrameRecord], earlier_frames: list[FrameRecord]) -> None:
    earlier_paths = {frame.image_path for frame in earlier_frames}
    duplicate_paths = earlier_paths.intersection(frame.image_path for frame in frames)
    if duplicate_paths:
        raise DatasetError(f"two datasets would both score {min(duplicate_paths)}: keep one")


def _iter_mmseg_dataset_frames(dataset_config: ConfigDict) -> Iterator[FrameRecord]:
    """Yield the frames of one of mmseg's own datasets whose images are local files."""
    options = dict(dataset_config)
    if "pipeline" in options:
        options["pipeline"] = []
    with DefaultScope.overwrite_default_scope("mmseg"):
        dataset = DATASETS.build(options)
    if not isinstance(dataset, BaseSegDataset):
        return
    for index in range(len(dataset)):
        data_info = dataset.get_data_info(index)
        image_path = _get_local_path(data_info, "img_path")
        if image_path:
            mask_path = _get_local_path(data_info, "seg_map_path")
            yield FrameRecord(image_path, mask_path, name=get_stem(image_path))


def _get_local_path(data_info: dict, key: str) -> str:
    path = data_info.get(key)
    return str(path) if path and Path(path).is_file() else ""
