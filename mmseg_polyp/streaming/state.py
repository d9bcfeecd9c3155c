"""Operations on the state of any video head. The caller owns the state and treats it as opaque."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import torch
from torch import Tensor

State = Sequence[Tensor]
"""Tensors of fixed shapes, each with a first axis of B videos. A new video's are all zeros."""

BLANK_SAMPLING_STRIDE = 8
BLACK_MEAN_THRESHOLD = 8
UNIFORM_DEVIATION_THRESHOLD = 1


class Step(NamedTuple):
    """The output of a video head for the next frame of B videos.

    Attributes:
        logits: (B, K, h, w).
        state: The state that includes this frame.
        references: (B, R) the indices of the earlier frames that the head used, if it selects any.
        evidence: Auxiliary outputs for the head's ``commit``, each with a first axis of B.
    """

    logits: Tensor
    state: State
    references: Tensor | None = None
    evidence: State = ()


class NoDeepCopyMixin:
    """Make ``deepcopy`` return the object itself.

    mmengine deep-copies a data sample's metainfo, but the hook and the head must share one object.
    """

    def __deepcopy__(self, memo: dict) -> NoDeepCopyMixin:
        return self


class ReferenceIndices(NoDeepCopyMixin, list):
    """The ``references`` of a data sample: frame indices that the head appends for the metric."""


@dataclass
class VideoState(NoDeepCopyMixin):
    """The state of one video, passed to the head as ``video_state`` in a data sample's metainfo.

    Attributes:
        next_frame_index: The index of the frame that is expected next.
        state: The committed state, or None before the first frame.
        step: The head's output for the current frame, until it is committed.
    """

    next_frame_index: int = 0
    state: State | None = None
    step: Step | None = field(default=None, repr=False)


def concat_states(states: Iterable[State]) -> State:
    """Concatenate the states of several videos along the batch axis."""
    return tuple(torch.cat(tensors) for tensors in zip(*states, strict=True))


def concat_steps(steps: Sequence[Step]) -> Step:
    """Concatenate the steps of several videos along the batch axis."""
    logits, states, references, aux_outputs = zip(*steps, strict=True)
    return Step(
        logits=torch.cat(logits),
        state=concat_states(states),
        references=None if references[0] is None else torch.cat(references),
        evidence=concat_states(aux_outputs),
    )


def slice_step(step: Step, index: int) -> Step:
    """Return the video at batch position ``index`` of ``step``, as a batch of one."""
    batch_slice = slice(index, index + 1)
    return Step(
        logits=step.logits[batch_slice],
        state=tuple(tensor[batch_slice] for tensor in step.state),
        references=None if step.references is None else step.references[batch_slice],
        evidence=tuple(tensor[batch_slice] for tensor in step.evidence),
    )


def select_by_leading_axes(condition: Tensor, if_true: Tensor, if_false: Tensor) -> Tensor:
    """Apply ``torch.where`` with ``condition`` aligned to the leading axes of the operands."""
    for _ in range(max(if_true.ndim, if_false.ndim) - condition.ndim):
        condition = condition.unsqueeze(condition.ndim)
    return torch.where(condition, if_true, if_false)


def is_blank(frames: Tensor) -> Tensor:
    """Return (B,) flags: whether each of (B, 3, H, W) frames in [0, 255] is black or uniform."""
    pixels = frames[..., ::BLANK_SAMPLING_STRIDE, ::BLANK_SAMPLING_STRIDE].float().flatten(2)
    channel_means = pixels.mean(2, keepdim=True)
    is_black = channel_means.amax((1, 2)) < BLACK_MEAN_THRESHOLD
    is_uniform = (pixels - channel_means).abs().mean((1, 2)) < UNIFORM_DEVIATION_THRESHOLD
    return is_black | is_uniform
