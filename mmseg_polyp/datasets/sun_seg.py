"""A dataset whose training items are short clips."""

import copy
import random
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from mmcv.transforms.utils import cache_random_params
from mmseg.registry import DATASETS

from mmseg_polyp.errors import ConfigError

from .polyp import PolypDataset


@DATASETS.register_module()
class SUNSEGDataset(PolypDataset):
    """SUN-SEG, or any other data, for a video model.

    A training item is a list of identically augmented frames: the references, the neighbors and a
    labeled target frame. A still image is a list of one frame. Collate the items with
    :func:`flatten_clips`. In ``test_mode`` this class behaves as :class:`PolypDataset`.

    Args:
        num_references: The number of reference frames of each clip.
        num_neighbours: The number of frames directly before the target frame. Set this and
            ``num_references`` to 0 to train an image model frame by frame.
        references: ``"first"`` uses the first frames of the video, as the paper does.
            ``"earlier"`` samples from all frames before the target, as DMR does at test time.
        stride: Train on every ``stride``-th window of each video.
        **kwargs: Arguments of :class:`PolypDataset`, except ``indices``.
    """

    def __init__(
        self,
        num_references: int = 2,
        num_neighbours: int = 3,
        references: str = "first",
        stride: int = 1,
        **kwargs: Any,
    ):
        if references not in ("first", "earlier"):
            raise ConfigError(
                f"SUNSEGDataset: references must be 'first' or 'earlier', got {references!r}"
            )
        if "indices" in kwargs:
            raise ConfigError(
                "SUNSEGDataset does not support `indices`, which splits clips. "
                "Use `cut=(start, end)` to select patients"
            )
        self.num_references = num_references
        self.num_neighbours = num_neighbours
        self.references = references
        self.stride = stride
        super().__init__(**kwargs)

    def get_target_indices(self) -> list[int]:
        """Return the index of the last frame of each training window."""
        labeled_indices = set(super().get_target_indices())
        target_indices = []
        for video_range in self.get_video_ranges():
            indices = [index for index in video_range if index in labeled_indices]
            # The first complete window also supervises the frames before its target.
            first_target = video_range[min(self.num_neighbours, len(video_range) - 1)]
            start = indices.index(first_target) if first_target in labeled_indices else 0
            target_indices.extend(indices[start :: self.stride])
        return target_indices

    def prepare_training_item(self, index: int) -> list[dict | None] | None:
        """Return the frames of the clip that ends with frame ``index``."""
        data_info = self.get_data_info(index)
        if "position" not in data_info:
            return self._prepare_clip([data_info], num_references=0)
        video_start = index - data_info["position"]
        positions = self._sample_clip_positions(data_info["position"])
        data_infos = [self.get_data_info(video_start + position) for position in positions]
        return self._prepare_clip(data_infos, self.num_references)

    def _sample_clip_positions(self, target_position: int) -> list[int]:
        """Return the positions in the video of the references, the neighbors and the target."""
        if self.references == "earlier":
            references = np.random.randint(max(target_position, 1), size=self.num_references)
        else:
            references = np.minimum(np.arange(self.num_references), target_position)
        window = np.arange(target_position - self.num_neighbours, target_position + 1)
        return [*references, *window.clip(min=0)]

    def _prepare_clip(
        self, data_infos: list[dict], num_references: int
    ) -> list[dict | None] | None:
        """Run the pipeline on a clip. Return None if a transform drops any of its frames."""
        frames: list[Any] = [dict(data_info) for data_info in data_infos]
        for transform in self.pipeline.transforms:
            frames = _transform_clip(transform, frames)
            if any(frame is None for frame in frames):
                return None
        return [
            self._attach_metainfo(
                frame, data_info, clip_length=len(frames), clip_references=num_references
            )
            for frame, data_info in zip(frames, data_infos, strict=True)
        ]


def _transform_clip(transform: Callable, frames: list[dict]) -> list[Any]:
    """Apply any image transform to all ``frames`` with the same random parameters.

    A parameter that also depends on the image, as in ``RandomCrop(cat_max_ratio=...)``, is
    computed once, on the last frame.
    """
    is_cacheable = (
        hasattr(transform, "_methods_with_randomness") or isinstance(transform, Iterable)
    ) and not getattr(transform, "avoid_cache_randomness", False)
    if len(frames) == 1 or not is_cacheable:
        return _apply_with_same_random_state(transform, frames)
    # cache_random_params leaves a transform unpicklable, so it gets a copy.
    transform = copy.deepcopy(transform)
    with cache_random_params(transform):
        transform(copy.deepcopy(frames[-1]))
        return _apply_with_same_random_state(transform, frames)


def _apply_with_same_random_state(transform: Callable, frames: list[dict]) -> list[Any]:
    python_state, numpy_state = random.getstate(), np.random.get_state()
    results = []
    for frame in frames:
        random.setstate(python_state)
        np.random.set_state(numpy_state)
        results.append(transform(frame))
    return results
