"""Per-video state for a video head in validation and testing."""

from collections.abc import Sequence
from typing import Any, cast

import torch
from mmengine.hooks import Hook
from mmengine.runner import Runner
from mmseg.models import EncoderDecoder
from mmseg.registry import HOOKS
from mmseg.structures import SegDataSample
from mmseg.utils import SampleList
from torch import Tensor

from mmseg_polyp.engine.runner_utils import unwrap_segmentor
from mmseg_polyp.errors import ConfigError
from mmseg_polyp.models import VideoHead
from mmseg_polyp.streaming.state import (
    ReferenceIndices,
    State,
    Step,
    VideoState,
    concat_states,
    concat_steps,
)


@HOOKS.register_module()
class DMRHook(Hook):
    """Carry the state of each video through validation and testing.

    The hook attaches the per-video state to each data sample before a val or test iteration, and
    updates it with ``decode_head.next_state`` afterwards. For ``CMAHead`` that update is Dynamic
    Multi-source Reference (DMR). Its options are the model's ``test_cfg.dmr``, so that checkpoints
    store them. The hook does nothing for image models, or for batches of still images.

    Attributes:
        video_states: The state of each video in progress, by video name.
    """

    def __init__(self) -> None:
        self.video_states: dict[str, VideoState] = {}

    def _before_epoch(self, runner: Runner, mode: str = "train") -> None:
        self.video_states.clear()

    def _before_iter(
        self, runner: Runner, batch_idx: int, data_batch: Any = None, mode: str = "train"
    ) -> None:
        for data_sample in _get_stateful_samples(runner, data_batch, mode):
            if "video" in data_sample:
                video_state = self._get_video_state(data_sample)
                data_sample.set_metainfo(dict(references=ReferenceIndices()))
            else:
                # A still image in a batch with video frames is a video of one frame.
                video_state = VideoState()
            data_sample.set_metainfo(dict(video_state=video_state))

    def _after_iter(
        self,
        runner: Runner,
        batch_idx: int,
        data_batch: Any = None,
        outputs: Any = None,
        mode: str = "train",
    ) -> None:
        video_states, images = [], []
        for index, data_sample in enumerate(_get_stateful_samples(runner, data_batch, mode)):
            if data_sample.get("is_last", True):
                self.video_states.pop(data_sample.get("video"), None)
            else:
                video_states.append(data_sample.video_state)
                images.append(data_batch["inputs"][index])
        if video_states:
            _update_video_states(unwrap_segmentor(runner), video_states, images)

    def _get_video_state(self, data_sample: SegDataSample) -> VideoState:
        """Return the state of the sample's video, and check that the sample is its next frame."""
        video_state = self.video_states.setdefault(data_sample.video, VideoState())
        if data_sample.position != video_state.next_frame_index:
            raise ConfigError(
                f"expected frame {video_state.next_frame_index} of {data_sample.video}, got frame "
                f"{data_sample.position}: use WholeVideoSampler with LaneBatchSampler"
            )
        return video_state


def _get_stateful_samples(runner: Runner, data_batch: Any, mode: str) -> SampleList:
    """Return all samples of the batch if a video head gets any video frame, and else none."""
    if mode == "train" or not isinstance(unwrap_segmentor(runner).decode_head, VideoHead):
        return []
    data_samples = data_batch["data_samples"]
    return data_samples if any("video" in data_sample for data_sample in data_samples) else []


def _update_video_states(
    segmentor: EncoderDecoder, video_states: Sequence[VideoState], images: list[Tensor]
) -> None:
    """Commit the pending step of each video. ``images`` are the (3, H, W) frames of those steps."""
    # The head has set the state and the step of each video during the forward pass.
    # Update all videos as one batch, since a GPU takes as long for one video as for all.
    step = concat_steps([cast(Step, video_state.step) for video_state in video_states])
    previous_state = concat_states(cast(State, video_state.state) for video_state in video_states)
    frames = torch.stack(images)
    if frames.is_cpu and step.logits.is_cuda:
        # A copy from pageable memory would wait for the network, instead of loading the next batch.
        frames = frames.pin_memory()
    frames = frames.to(step.logits.device, non_blocking=step.logits.is_cuda)
    next_state = segmentor.decode_head.next_state(previous_state, step, frames, segmentor.test_cfg)
    for index, video_state in enumerate(video_states):
        video_state.state = tuple(tensor[index : index + 1] for tensor in next_state)
        video_state.step = None
        video_state.next_frame_index += 1
