"""CMSA-Net's Dynamic Multi-source Reference (DMR), which selects a video's reference frames."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from .state import select_by_leading_axes

EPSILON = 1e-8
FIRST_UPDATE_FRAME_INDEX = 3


class CMAState(NamedTuple):
    """The state of ``CMAHead`` for B videos, with R references and A neighbors.

    The field names are the input names of an exported ONNX graph.

    Attributes:
        clock: (B,) the index of the next frame.
        seen: (B,) the number of committed frames, which excludes blank frames.
        tokens: (B, R + A, scales, N, C) the references, then the neighbors from oldest to newest.
        numbers: (B, R + A) the frame indices of ``tokens``.
        fine: (B, C, h, w) the previous frame's reduced features at stride 8. With ``feedback``,
            that frame's prediction is an additional channel.
        middle: (B, C, h, w) the same at stride 16.
        coarse: (B, C, h, w) the same at stride 32.
        descriptions: (B, R, C + 2) the descriptor of each reference; see ``compute_descriptors``.
        cooldowns: (B, R) the number of frames until DMR may replace each reference.
    """

    clock: Tensor
    seen: Tensor
    tokens: Tensor
    numbers: Tensor
    fine: Tensor
    middle: Tensor
    coarse: Tensor
    descriptions: Tensor
    cooldowns: Tensor


@dataclass(frozen=True)
class DMR:
    """The update rule for a semantic slot and, if the state has two slots, a confidence slot.

    It has no data-dependent branch, so it also runs inside a CUDA graph or an ONNX graph.

    Args:
        semantic_cooldown: The minimum number of frames between updates of the semantic slot.
        confidence_cooldown: The minimum number of frames between updates of the confidence slot.
        max_similarity: The confidence slot rejects a candidate whose cosine similarity to the
            semantic reference exceeds this value.
    """

    semantic_cooldown: int = 5
    confidence_cooldown: int = 1
    max_similarity: float = 0.98

    def update(self, state: CMAState, logits: Tensor, features: Tensor) -> CMAState:
        """Replace each reference with frame t-1 if that frame scores higher.

        Args:
            state: The state that the head returned for frame t.
            logits: (B, 3, H, W) for three views: frame t, frame t-1 in the same clip, and frame
                t-1 in isolation.
            features: (B, 3, C, H/16, W/16) the guided CMA output of the same views.
        """
        num_slots = state.cooldowns.shape[1]
        slot_indices = torch.arange(num_slots, device=state.seen.device)
        frame_index = state.seen[:, None] - 1
        current, candidate, isolated = compute_descriptors(logits, features).split(1, dim=1)
        # Slot r is initialized with frame r, whose isolated view is computed one step later.
        stored = select_by_leading_axes(
            frame_index == slot_indices + 1, isolated, state.descriptions
        )

        cooldowns = (state.cooldowns - 1).clamp(min=0)
        candidate_scores = score_descriptors(candidate.expand_as(stored), current)
        stored_scores = score_descriptors(stored, current)
        should_replace = (
            (candidate_scores > stored_scores)
            & (cooldowns == 0)
            & (frame_index >= FIRST_UPDATE_FRAME_INDEX)
        )
        if num_slots == 2:
            semantic = select_by_leading_axes(should_replace[:, :1], candidate, stored[:, :1])
            is_distinct = _compute_consistency(candidate, semantic) <= self.max_similarity
            should_replace = should_replace & ((slot_indices == 0) | is_distinct)

        def replace_references(clip_values: Tensor) -> Tensor:
            references = select_by_leading_axes(
                should_replace, clip_values[:, -2:-1], clip_values[:, :num_slots]
            )
            return torch.cat([references, clip_values[:, num_slots:]], dim=1)

        initial_cooldowns = torch.where(
            slot_indices == 0, self.semantic_cooldown, self.confidence_cooldown
        )
        return state._replace(
            tokens=replace_references(state.tokens),
            numbers=replace_references(state.numbers),
            descriptions=select_by_leading_axes(should_replace, isolated, stored),
            cooldowns=torch.where(should_replace, initial_cooldowns, cooldowns),
        )


def compute_descriptors(logits: Tensor, features: Tensor) -> Tensor:
    """Compute the foreground prototype, the separability and the confidence of V views.

    Args:
        logits: (B, V, H, W) foreground logits.
        features: (B, V, C, h, w).

    Returns:
        (B, V, C + 2) descriptors, with those three parts in that order.
    """
    features = features.float()
    probability = F.interpolate(logits.sigmoid(), features.shape[-2:], mode="bilinear")
    probability = probability.flatten(2)[:, :, None]
    complement = 1 - probability
    features = features.flatten(3)
    foreground = _compute_prototype(features, probability)
    background = _compute_prototype(features, complement)
    separability = 1 - _compute_cosine_similarity(foreground, background)
    # Clamp rather than add EPSILON: graph optimizers fold 1 - p + EPSILON into 1 - p.
    entropy = (
        -probability * probability.clamp(min=EPSILON).log()
        - complement * complement.clamp(min=EPSILON).log()
    )
    return torch.cat([foreground, separability[..., None], 1 - entropy.mean(3)], dim=2)


def score_descriptors(descriptors: Tensor, current: Tensor) -> Tensor:
    """Score one descriptor per slot: its quality plus its consistency with the current frame.

    The quality is the separability in slot 0 and the confidence in slot 1.

    Args:
        descriptors: (B, R, C + 2).
        current: (B, 1, C + 2) the descriptor of the current frame.

    Returns:
        (B, R) scores.
    """
    qualities = [descriptors[:, slot, slot - 2] for slot in range(descriptors.shape[1])]
    return torch.stack(qualities, dim=1) + _compute_consistency(descriptors, current)


def _compute_prototype(features: Tensor, weights: Tensor) -> Tensor:
    """Average (B, V, C, N) features with (B, V, 1, N) weights to (B, V, C)."""
    return (weights * features).sum(3) / (weights.sum(3) + EPSILON)


def _compute_consistency(first: Tensor, second: Tensor) -> Tensor:
    """Return the cosine similarity of the foreground prototypes of two descriptors."""
    return _compute_cosine_similarity(first[..., :-2], second[..., :-2])


def _compute_cosine_similarity(first: Tensor, second: Tensor) -> Tensor:
    return (F.normalize(first, dim=-1) * F.normalize(second, dim=-1)).sum(-1)
