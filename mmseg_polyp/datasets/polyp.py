"""A dataset whose items are single frames."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from mmengine.dataset import BaseDataset
from mmengine.logging import print_log
from mmseg.registry import DATASETS

from mmseg_polyp.data_index.records import UNLABELLED, FrameRecord, group_by_clip
from mmseg_polyp.data_index.selection import FrameSelection
from mmseg_polyp.data_index.validation import validate_frames
from mmseg_polyp.errors import ConfigError
from mmseg_polyp.field_of_view.field_of_view import FieldOfViewDetector
from mmseg_polyp.fileio.images import read_image
from mmseg_polyp.utils.concurrency import map_in_threads
from mmseg_polyp.utils.labels import IGNORE_INDEX, WEAK_POSITIVE_INDEX

from .seeding import SeededIndex, apply_seeded_index
from .transforms import CropToView, replace_stock_loader

# The keys that the dataset copies from a frame's data info to its data sample.
META_KEYS = (
    "set",
    "protocol",
    "clip",
    "stem",
    "patient",
    "split",
    "frame_time",
    "polyp_id",
    "tags",
    "seg_map_path",
    "labelled",
    "video",
    "position",
    "is_last",
    "view",
)


@DATASETS.register_module()
class PolypDataset(BaseDataset):
    """Images and video frames with binary masks, from a recognized layout or a manifest.

    In ``test_mode`` it also yields the unlabeled frames of each clip, in temporal order, as
    context for a video model. It accepts the ``(index, seed)`` pairs of :class:`SeededSampler`.

    With ``use_unmasked``, training also samples the frames that have no mask. All their labels are
    ``WEAK_POSITIVE_INDEX`` if they are known to show a polyp, and ``IGNORE_INDEX`` otherwise.

    Args:
        data_root: A directory in a recognized layout, or a manifest.
        folder: A subdirectory of ``data_root`` to index instead, or a pattern such as ``"Test*"``.
        weight: The mean number of times that an epoch samples each frame: 0.5 samples a random
            half. A mapping gives the weights of the subsets that match its patterns, such as
            ``{"*sequences": 0.5}``, where 0 excludes a subset.
        pipeline: The transforms. ``LoadImageFromFile`` and ``LoadAnnotations`` are replaced with
            ``LoadPolypImage`` and ``LoadPolypMask``, also inside ``TestTimeAug``.
        **kwargs: The other fields of :class:`FrameSelection` (``data_prefix``, ``ann_file``,
            ``split``, ``stems``, ``cut``, ``cut_seed``, ``cut_frames``, ``name``, ``held_out``,
            ``groups``, ``use_unmasked``, ``test_mode``), and arguments of
            mmengine's ``BaseDataset``.
    """

    METAINFO: ClassVar = dict(classes=("background", "polyp"), palette=[[0, 0, 0], [0, 255, 160]])
    accepts_seeded_indices = True

    def __init__(
        self,
        data_root: str | None = None,
        folder: str = "",
        weight: float | Mapping[str, float] = 1,
        pipeline: Sequence[Any] = (),
        **kwargs: Any,
    ):
        self.selection = FrameSelection.from_options(
            dict(kwargs, data_root=data_root, folder=folder)
        )
        self.subset_weights = weight if isinstance(weight, Mapping) else {"*": weight}
        if min(self.subset_weights.values(), default=1) < 0 or self.subset_weights.get("*") == 0:
            raise ConfigError(
                f"{type(self).__name__}: weight must be above 0, or 0 for a pattern other than "
                f"'*', got {weight}"
            )
        for selection_field in fields(FrameSelection):
            kwargs.pop(selection_field.name, None)
        transforms = [replace_stock_loader(transform) for transform in pipeline]
        super().__init__(pipeline=transforms, test_mode=self.selection.test_mode, **kwargs)

    def __len__(self) -> int:
        return super().__len__() if self.test_mode else len(self._item_candidates)

    def __getitem__(self, index: SeededIndex | int) -> Any:
        return super().__getitem__(apply_seeded_index(index))

    def load_data_list(self) -> list[dict]:
        """Index and validate the selected frames, and return the data info of each."""
        frames, warnings = self.selection.select_frames()
        validate_frames(frames)
        for warning in warnings:
            print_log(warning, logger="current")
        data_list = []
        for clip_frames in group_by_clip(frames):
            data_list.extend(self._build_data_infos(clip_frames))
        return data_list

    def get_video_ranges(self) -> list[range]:
        """Return the frame indices of each video. A still image is a video of one frame."""
        frame_count = super().__len__()
        start_indices = [
            index
            for index in range(frame_count)
            if index == 0 or not self.get_data_info(index).get("position")
        ]
        return [range(start, stop) for start, stop in pairwise([*start_indices, frame_count])]

    def get_target_indices(self) -> list[int]:
        """Return the indices of the frames that training samples."""
        frame_count = super().__len__()
        if self.selection.use_unmasked:
            return list(range(frame_count))
        return [index for index in range(frame_count) if self.get_data_info(index)["labelled"]]

    def prepare_data(self, idx: int) -> Any:
        """Return frame ``idx`` in ``test_mode``, and item ``idx`` of the epoch otherwise."""
        if self.test_mode:
            return self._prepare_frame(idx)
        candidates = self._item_candidates[idx]
        if len(candidates) == 1:
            return self.prepare_training_item(candidates[0])
        return self.prepare_training_item(candidates[np.random.randint(len(candidates))])

    def prepare_training_item(self, index: int) -> Any:
        """Return the training item for ``index``, one of :meth:`get_target_indices`."""
        return self._prepare_frame(index)

    def _prepare_frame(self, index: int) -> dict | None:
        data_info = self.get_data_info(index)
        return self._attach_metainfo(self.pipeline(data_info), data_info)

    def _attach_metainfo(
        self, results: dict | None, data_info: dict, **metainfo: Any
    ) -> dict | None:
        """Add the metainfo that the metric, the heads and the hooks read to pipeline results."""
        # A transform may drop a frame, and a pipeline need not end with PackSegInputs.
        if results is None or "data_samples" not in results:
            return results
        metainfo |= {key: data_info[key] for key in META_KEYS if key in data_info}
        data_samples = results["data_samples"]
        # TestTimeAug returns a list of data samples.
        if not isinstance(data_samples, list):
            data_samples = [data_samples]
        fill_label = WEAK_POSITIVE_INDEX if data_info.get("weak_positive") else IGNORE_INDEX
        for data_sample in data_samples:
            data_sample.set_metainfo(metainfo)
            if not data_info["labelled"] and "gt_sem_seg" in data_sample:
                data_sample.gt_sem_seg.data.fill_(fill_label)
        return results

    def _build_data_infos(self, frames: Sequence[FrameRecord]) -> list[dict]:
        """Return the pipeline inputs for the frames of one clip, or for one still image."""
        uses_weak_labels = self.selection.use_unmasked and not self.test_mode
        data_infos: list[dict] = [
            dict(
                img_path=frame.image_path,
                seg_map_path=frame.mask if frame.mask_path else None,
                labelled=frame.mask != UNLABELLED,
                weak_positive=uses_weak_labels and frame.is_weak_positive,
                seg_fields=[],
                set=frame.subset,
                protocol=frame.protocol,
                clip=frame.clip,
                stem=frame.name,
                patient=frame.patient,
                split=frame.split,
                frame_time=frame.time,
                polyp_id=frame.polyp,
                tags=frame.tags,
            )
            for frame in frames
        ]
        if not frames[0].clip:
            return data_infos
        for position, data_info in enumerate(data_infos):
            data_info.update(
                video=f"{data_info['set']}/{data_info['clip']}",
                position=position,
                is_last=position == len(frames) - 1,
            )
        if any(isinstance(transform, CropToView) for transform in self.pipeline.transforms):
            # A frame's field of view depends on earlier frames, which a worker process lacks.
            detector = FieldOfViewDetector()
            images = map_in_threads(read_image, (Path(frame.image_path) for frame in frames))
            for data_info, image in zip(data_infos, images, strict=True):
                data_info["view"] = detector(image)
        return data_infos

    def _get_subset_weight(self, subset: str) -> float:
        for pattern, weight in self.subset_weights.items():
            if fnmatchcase(subset, pattern):
                return weight
        return 1

    @cached_property
    def _item_candidates(self) -> list[list[int]]:
        """For each item of an epoch, the target indices from which it samples one."""
        indices_by_weight: dict[float, list[int]] = {}
        for index in self.get_target_indices():
            weight = self._get_subset_weight(self.get_data_info(index)["set"])
            indices_by_weight.setdefault(weight, []).append(index)
        candidates: list[list[int]] = []
        for weight, indices in indices_by_weight.items():
            if weight == 0:
                continue
            item_count = max(round(weight * len(indices)), 1)
            repeat_count, remainder = divmod(item_count, len(indices))
            for _ in range(repeat_count):
                candidates.extend([index] for index in indices)
            if remainder:
                # Adjacent frames are similar, so each remaining item samples a separate interval.
                candidates.extend(chunk.tolist() for chunk in np.array_split(indices, remainder))
        return candidates
