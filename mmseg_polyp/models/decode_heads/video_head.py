"""The base class of stateful decode heads, which run in ``test``, in a stream and in ONNX."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

import torch
from mmseg.utils import ConfigType, SampleList
from torch import Tensor

from mmseg_polyp.errors import ConfigError
from mmseg_polyp.streaming.state import (
    State,
    Step,
    concat_states,
    is_blank,
    select_by_leading_axes,
    slice_step,
)

from ..utils import get_input_size
from .binary_head import BinaryHead


class ClipGroup(NamedTuple):
    """Consecutive clips of a training batch that have the same length and reference count.

    Attributes:
        num_frames: The total number of frames of these clips.
        clip_length: The number of frames of each clip.
        num_references: The number of reference frames at the start of each clip.
    """

    num_frames: int
    clip_length: int
    num_references: int


class VideoHead(BinaryHead):
    """A decode head that carries a state from one video frame to the next.

    A subclass implements ``new_state`` and ``step``, and optionally ``commit`` and ``skip``. They
    must be pure functions of tensors, with no ``.item()`` and no data-dependent branch, so that
    the same code can be traced and exported. They receive the state as a plain tuple.

    The arguments are those of :class:`BinaryHead`.
    """

    def new_state(self, inputs: Sequence[Tensor]) -> State:
        """Return the all-zero state of one video whose feature maps are shaped like ``inputs``.

        If it is a named tuple, its field names become the input names of the exported graph.
        """
        raise NotImplementedError

    def step(self, inputs: Sequence[Tensor], state: State, size: Sequence[int]) -> Step:
        """Predict the next frame of B videos.

        Args:
            inputs: The (B, C_i, h_i, w_i) feature maps of that frame.
            state: The state after the previous frame.
            size: The (H, W) of the network input.
        """
        raise NotImplementedError

    def commit(self, step: Step, test_cfg: Mapping) -> State:
        """Return the state for the frame after ``step``. Training does not call this method."""
        return step.state

    def skip(self, state: State) -> State:
        """Return the state after a frame that is excluded from ``state``."""
        return state

    def next_state(self, before: State, step: Step, frames: Tensor, test_cfg: Mapping) -> State:
        """Commit ``step`` for each video whose frame is not blank, and skip the frame otherwise.

        A network predicts a blank frame as background with high confidence, so a confidence-based
        rule would select it as a reference.

        Args:
            before: The state that ``step`` was computed from.
            step: The output of :meth:`step`.
            frames: (B, 3, H, W) the input frames, in [0, 255].
            test_cfg: The ``test_cfg`` of the segmentor.
        """
        is_blank_frame = is_blank(frames)
        skipped_state = self.skip(before)
        committed_state = self.commit(step, test_cfg)
        return tuple(
            select_by_leading_axes(is_blank_frame, skipped, committed)
            for skipped, committed in zip(skipped_state, committed_state, strict=True)
        )

    def forward(self, inputs: Sequence[Tensor]) -> Tensor:
        """Map the feature maps of B independent images to (B, K, h, w) logits."""
        state = self._create_batch_state(inputs, num_videos=len(inputs[0]))
        return self.step(inputs, state, inputs[0].shape[2:]).logits

    def loss(
        self, inputs: Sequence[Tensor], batch_data_samples: SampleList, train_cfg: ConfigType
    ) -> dict:
        """Step through each clip from a new state, and supervise every frame."""
        size = batch_data_samples[0].gt_sem_seg.shape
        groups = group_clips(batch_data_samples)
        group_sizes = [group.num_frames for group in groups]
        split_inputs = [feature_map.split(group_sizes) for feature_map in inputs]
        logits = []
        for group_index, (num_frames, clip_length, _) in enumerate(groups):
            group_maps = [chunks[group_index] for chunks in split_inputs]
            state = self._create_batch_state(inputs, num_videos=num_frames // clip_length)
            frame_logits = []
            for frame_index in range(clip_length):
                frame_maps = [feature_map[frame_index::clip_length] for feature_map in group_maps]
                step = self.step(frame_maps, state, size)
                state = step.state
                frame_logits.append(step.logits)
            logits.append(torch.stack(frame_logits, dim=1).flatten(0, 1))
        return self.loss_by_feat(torch.cat(logits), batch_data_samples)

    def predict(
        self, inputs: Sequence[Tensor], batch_img_metas: list[dict], test_cfg: ConfigType
    ) -> Tensor:
        """Return (B, K, H, W) logits. Video frames use the ``video_state`` set by ``DMRHook``."""
        if not any("video" in img_meta for img_meta in batch_img_metas):
            return super().predict(inputs, batch_img_metas, test_cfg)
        if any("video_state" not in img_meta for img_meta in batch_img_metas):
            raise ConfigError(
                f"{type(self).__name__} received a video frame that has no video_state: "
                "add dmr=dict(type='DMRHook') to default_hooks"
            )
        video_states = [img_meta["video_state"] for img_meta in batch_img_metas]
        if any(video_state.step is not None for video_state in video_states):
            raise ConfigError(
                f"{type(self).__name__} does not support TTA or sliding windows on video, "
                "because it must process each frame exactly once"
            )
        for video_state in video_states:
            if not video_state.state:
                video_state.state = self.new_state(inputs)
        size = get_input_size(batch_img_metas[0])
        state = concat_states(video_state.state for video_state in video_states)
        step = self.step(inputs, state, size)
        for index, img_meta in enumerate(batch_img_metas):
            video_step = slice_step(step, index)
            img_meta["video_state"].step = video_step
            if video_step.references is not None and "references" in img_meta:
                img_meta["references"].extend(video_step.references)
        return self.upsample_logits(step.logits, size)

    def _create_batch_state(self, inputs: Sequence[Tensor], num_videos: int) -> State:
        return concat_states([self.new_state(inputs)] * num_videos)


def group_clips(data_samples: SampleList) -> list[ClipGroup]:
    """Group the frames of a training batch. A data sample outside a clip is a clip of length 1."""
    clip_shapes = [
        (sample.get("clip_length", 1), sample.get("clip_references", 0)) for sample in data_samples
    ]
    return [
        ClipGroup(len(list(frames)), clip_length, num_references)
        for (clip_length, num_references), frames in groupby(clip_shapes)
    ]
