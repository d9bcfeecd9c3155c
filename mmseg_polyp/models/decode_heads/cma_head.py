"""CMSA-Net's decode head, which trains on clips and predicts one frame at a time."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from mmseg.registry import MODELS
from mmseg.utils import ConfigType, SampleList
from torch import Tensor, nn

from mmseg_polyp.errors import ConfigError
from mmseg_polyp.streaming.dmr import DMR, CMAState
from mmseg_polyp.streaming.state import State, Step, select_by_leading_axes

from ..utils import (
    CMA,
    DecoderBlock,
    FeedbackProjection,
    ReceptiveFieldBlock,
    compute_foreground_logit,
    resize_bilinear,
)
from .binary_head import require_feature_maps
from .video_head import ClipGroup, VideoHead, group_clips

NUM_SCALES = 3
# Frame t, frame t-1 in the same clip, and frame t-1 in isolation.
NUM_VIEWS = 3


@MODELS.register_module()
class CMAHead(VideoHead):
    """Channel reducers, Causal Multi-scale Aggregation (CMA) and two decoder blocks.

    It makes three predictions, at strides 32, 16 and 8. Training supervises all of them.

    Args:
        in_channels: The number of channels of each feature map. The last three are used.
        channels: The number of channels of the reduced feature maps and of the tokens.
        mid_channels: The number of branch channels in each of the three reducers.
        num_heads: The number of attention heads.
        num_references: The number of reference frames in the state: 1 or 2.
        num_neighbours: The number of most recent frames in the state: 2 or more.
        scale_fusion: ``"gate"`` attends to each scale and mixes the results, as the released
            network does. ``"concat"`` attends once to their concatenation, as the paper specifies.
        temporal: If False, each frame attends only to itself (the "no CMA" ablation).
        multi_scale: If False, only the deepest feature map provides keys and values.
        causal: If False, frames other than references also attend to later frames of their clip.
        fine_tokens: Attend on the grid of the middle feature map, which has four times as many
            tokens as the authors' grid.
        feedback: Pass the previous frame's prediction to the decoder, which the authors do not.
        **kwargs: Arguments of :class:`BinaryHead`, such as ``loss_decode``.
    """

    def __init__(
        self,
        in_channels: Sequence[int],
        channels: int = 32,
        mid_channels: Sequence[int] = (64, 128, 256),
        num_heads: int = 4,
        num_references: int = 2,
        num_neighbours: int = 3,
        scale_fusion: str = "gate",
        temporal: bool = True,
        multi_scale: bool = True,
        causal: bool = True,
        fine_tokens: bool = False,
        feedback: bool = False,
        **kwargs: Any,
    ):
        require_feature_maps("CMAHead", in_channels, min_count=NUM_SCALES)
        if "in_index" in kwargs:
            kwargs["in_index"] = kwargs["in_index"][-NUM_SCALES:]
        super().__init__(in_channels[-NUM_SCALES:], channels=channels, **kwargs)
        if num_references not in (1, 2):
            raise ConfigError(f"CMAHead: num_references must be 1 or 2, got {num_references}")
        if num_neighbours < 2:
            raise ConfigError(f"CMAHead: num_neighbours must be at least 2, got {num_neighbours}")
        self.num_references = num_references
        self.num_neighbours = num_neighbours
        self.temporal = temporal
        self.causal = causal
        self.token_grid_index = 1 if fine_tokens else 2
        self.feedback = FeedbackProjection(channels) if feedback else None
        self.reducers = nn.ModuleList(
            ReceptiveFieldBlock(map_channels, branch_channels, channels, self.norm_cfg)
            for map_channels, branch_channels in zip(self.in_channels, mid_channels, strict=True)
        )
        self.cma = CMA(
            channels,
            num_heads=num_heads,
            num_scales=NUM_SCALES if multi_scale else 1,
            scale_fusion=scale_fusion,
            norm_cfg=self.norm_cfg,
        )
        self.coarse_seg = nn.Conv2d(channels, self.out_channels, 3, padding=1)
        self.middle_decoder = DecoderBlock(channels, self.norm_cfg)
        self.middle_seg = nn.Conv2d(channels, self.out_channels, 1, bias=False)
        self.fine_decoder = DecoderBlock(channels, self.norm_cfg)
        self.conv_seg = nn.Conv2d(channels, self.out_channels, 1, bias=False)
        self.dropout = nn.Dropout2d(self.dropout_ratio)

    def forward(self, inputs: Sequence[Tensor]) -> Tensor:
        """Map the feature maps of B independent images to (B, K, H/8, W/8) logits."""
        return self.forward_clips(inputs, clip_length=1, num_references=0)[-1]

    def forward_clips(
        self, inputs: Sequence[Tensor], clip_length: int, num_references: int
    ) -> list[Tensor]:
        """Predict every frame of B clips.

        Args:
            inputs: (B x clip_length, C_i, h_i, w_i) feature maps.
            clip_length: The number of frames of each clip.
            num_references: The number of reference frames at the start of each clip.

        Returns:
            (B x clip_length, K, h, w) logits at strides 32, 16 and 8.
        """
        group = ClipGroup(len(inputs[0]), clip_length, num_references)
        return self.forward_clip_groups(inputs, [group])

    def loss(
        self, inputs: Sequence[Tensor], batch_data_samples: SampleList, train_cfg: ConfigType
    ) -> dict:
        """Supervise all three predictions on every frame of a batch of clips and images."""
        predictions = self.forward_clip_groups(inputs, group_clips(batch_data_samples))
        return self.loss_by_feat(predictions, batch_data_samples)

    def new_state(self, inputs: Sequence[Tensor]) -> CMAState:
        """Return the all-zero state of one video whose feature maps are shaped like ``inputs``."""
        sizes = [feature_map.shape[2:] for feature_map in self._transform_inputs(inputs)]
        fine_size, middle_size, coarse_size = sizes
        num_frames = self.num_references + self.num_neighbours
        num_tokens = sizes[self.token_grid_index].numel()
        fine_channels = self.channels + 1 if self.feedback else self.channels

        def create_zeros(shape: Sequence[int], dtype: torch.dtype = torch.float32) -> Tensor:
            return torch.zeros((1, *shape), dtype=dtype, device=inputs[0].device)

        return CMAState(
            clock=create_zeros((), torch.int64),
            seen=create_zeros((), torch.int64),
            tokens=create_zeros((num_frames, len(self.cma.aligners), num_tokens, self.channels)),
            numbers=create_zeros((num_frames,), torch.int64),
            fine=create_zeros((fine_channels, *fine_size)),
            middle=create_zeros((self.channels, *middle_size)),
            coarse=create_zeros((self.channels, *coarse_size)),
            descriptions=create_zeros((self.num_references, self.channels + 2)),
            cooldowns=create_zeros((self.num_references,), torch.int64),
        )

    def step(self, inputs: Sequence[Tensor], state: State, size: Sequence[int]) -> Step:
        """Decode three views: frame t, frame t-1 in the same clip, and frame t-1 in isolation.

        The first view is the prediction. DMR compares all three in :meth:`commit`.

        Args:
            inputs: The (B, C_i, h_i, w_i) feature maps of frame t.
            state: The fields of a :class:`CMAState`.
            size: The (H, W) of the network input.
        """
        state = CMAState._make(state)
        feature_maps = self._reduce_channels(inputs)
        tokens = self._tokenize(feature_maps).float()[:, None]
        num_references = self.num_references
        positions = torch.arange(state.tokens.shape[1] + 1, device=tokens.device)
        last_position = state.tokens.shape[1]
        num_committed = state.seen[:, None]

        # Reference slot r holds the current frame until frame r has been committed.
        is_unfilled_reference = (positions < num_references) & (num_committed <= positions)
        is_current = is_unfilled_reference | (positions == last_position)
        clip_tokens = select_by_leading_axes(
            is_current, tokens, torch.cat([state.tokens, tokens], dim=1)
        )
        frame_index = state.clock[:, None]
        frame_indices = torch.where(
            is_current, frame_index, torch.cat([state.numbers, frame_index], dim=1)
        )

        view_tokens = self.cma(
            _stack_views(clip_tokens[:, last_position], clip_tokens[:, last_position - 1]),
            clip_tokens,
            self._build_view_mask(positions, last_position, num_committed),
            # The isolated view is computed as a reference is.
            positions[:NUM_VIEWS] == NUM_VIEWS - 1,
        )
        predictions, guided_features = self._decode_views(view_tokens, feature_maps, state)

        fine, middle, coarse = (feature_map.float() for feature_map in feature_maps)
        if self.feedback:
            fine = torch.cat([fine, _compute_feedback_map(predictions[-1][::NUM_VIEWS])], dim=1)
        updated_state = state._replace(
            clock=state.clock + 1,
            seen=state.seen + 1,
            tokens=self._drop_oldest_neighbor(clip_tokens),
            numbers=self._drop_oldest_neighbor(frame_indices),
            fine=fine,
            middle=middle,
            coarse=coarse,
        )

        logits = predictions[-1].float()
        view_logits = compute_foreground_logit(logits).unflatten(0, (-1, NUM_VIEWS))[:, :, 0]
        view_logits = self.upsample_logits(view_logits, size)
        view_features = resize_bilinear(guided_features, feature_maps[1].shape[2:])
        return Step(
            logits=view_logits[:, :1] if self.out_channels == 1 else logits[::NUM_VIEWS],
            state=updated_state,
            references=frame_indices[:, :num_references],
            evidence=(view_logits, view_features.unflatten(0, (-1, NUM_VIEWS))),
        )

    def commit(self, step: Step, test_cfg: Mapping) -> State:
        """Update the references with DMR. With ``test_cfg.dmr=None`` they are not updated."""
        dmr_cfg = test_cfg.get("dmr", {})
        if dmr_cfg is None:
            return step.state
        view_logits, view_features = step.evidence
        return DMR(**dmr_cfg).update(CMAState._make(step.state), view_logits, view_features)

    def skip(self, state: State) -> State:
        """Advance the frame index, and leave the rest of ``state`` unchanged."""
        state = CMAState._make(state)
        return state._replace(clock=state.clock + 1)

    def forward_clip_groups(
        self, inputs: Sequence[Tensor], groups: Sequence[ClipGroup]
    ) -> list[Tensor]:
        """Return the three predictions for a batch that consists of ``groups``."""
        feature_maps = self._reduce_channels(inputs)
        group_tokens = self._tokenize(feature_maps).split([group.num_frames for group in groups])
        attended_tokens = []
        for tokens, group in zip(group_tokens, groups, strict=True):
            clip_tokens = tokens.unflatten(0, (-1, group.clip_length))
            positions = torch.arange(group.clip_length, device=tokens.device)
            frame_mask = self._build_frame_mask(positions, group.num_references)[None]
            is_reference = positions < group.num_references
            attended = self.cma(clip_tokens, clip_tokens, frame_mask, is_reference)
            attended_tokens.append(attended.flatten(0, 1))
        tokens = torch.cat(attended_tokens)[None]
        feedback_maps = torch.zeros_like(feature_maps[0][:, :1])
        if self.feedback:
            # A first pass approximates the predictions that a stream would have made.
            with torch.no_grad():
                predictions, _ = self._decode(tokens, feature_maps, feedback_maps)
                feedback_maps = _compute_feedback_map(predictions[-1]).roll(1, 0)
            has_previous_frame = [
                torch.arange(frame_count, device=tokens.device) % clip_length > num_references
                for frame_count, clip_length, num_references in groups
            ]
            feedback_maps = select_by_leading_axes(
                torch.cat(has_previous_frame), feedback_maps, feedback_maps.new_zeros(())
            )
        predictions, _ = self._decode(tokens, feature_maps, feedback_maps)
        return predictions

    def _reduce_channels(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        feature_maps = self._transform_inputs(inputs)
        return [
            reducer(feature_map)
            for reducer, feature_map in zip(self.reducers, feature_maps, strict=True)
        ]

    def _tokenize(self, feature_maps: Sequence[Tensor]) -> Tensor:
        return self.cma.tokenize(feature_maps, feature_maps[self.token_grid_index].shape[2:])

    def _drop_oldest_neighbor(self, clip_values: Tensor) -> Tensor:
        """Reduce (B, R + A + 1, ...) values of a clip to the (B, R + A, ...) of the state."""
        references = clip_values[:, : self.num_references]
        return torch.cat([references, clip_values[:, self.num_references + 1 :]], dim=1)

    def _build_frame_mask(self, positions: Tensor, num_references: int) -> Tensor:
        """Return (T, T) flags for ``positions = arange(T)``: whether row i attends to column j."""
        query_positions = positions[:, None]
        if not self.temporal:
            return query_positions == positions
        is_allowed = positions <= query_positions if self.causal else positions >= 0
        return (query_positions == positions) | ((query_positions >= num_references) & is_allowed)

    def _build_view_mask(
        self, positions: Tensor, last_position: int, num_committed: Tensor
    ) -> Tensor:
        """Return (B, 3, T) flags: whether each view attends to each position of the clip."""
        # Neighbors before the start of the video do not exist. Each view must still attend to at
        # least one position, or its softmax is not finite.
        exists = (positions < self.num_references) | (num_committed >= last_position - positions)
        frame_mask = self._build_frame_mask(positions, self.num_references)
        is_previous = positions == last_position - 1
        view_masks = [
            frame_mask[last_position] & exists,
            (frame_mask[last_position - 1] & exists) | is_previous,
            is_previous.expand_as(exists),
        ]
        return torch.stack(view_masks, dim=1)

    def _decode_views(
        self, view_tokens: Tensor, feature_maps: Sequence[Tensor], state: CMAState
    ) -> tuple[list[Tensor], Tensor]:
        """Decode (B, 3, N, C) tokens with the feature maps of frame t and those in ``state``."""
        previous_maps = (state.fine[:, : self.channels], state.middle, state.coarse)
        view_maps = [
            _stack_views(current, previous.to(current.dtype)).flatten(0, 1)
            for current, previous in zip(feature_maps, previous_maps, strict=True)
        ]
        feedback_map = state.fine[:, self.channels :]
        feedback_maps = _stack_views(feedback_map, torch.zeros_like(feedback_map)).flatten(0, 1)
        return self._decode(view_tokens, view_maps, feedback_maps)

    def _decode(
        self, tokens: Tensor, feature_maps: Sequence[Tensor], feedback_maps: Tensor
    ) -> tuple[list[Tensor], Tensor]:
        """Decode (B, Q, N, C) tokens with (B x Q, C, h_i, w_i) feature maps.

        Returns:
            The three predictions, and the CMA output weighted by the first of them.
        """
        if self.feedback:
            fine, middle, coarse = self.feedback(feature_maps, feedback_maps)
        else:
            fine, middle, coarse = feature_maps
        coarse = resize_bilinear(coarse, feature_maps[self.token_grid_index].shape[2:])
        x = coarse + tokens.transpose(2, 3).reshape(coarse.shape)
        coarse_logits = self.coarse_seg(x)
        guided_features = x * (2 + compute_foreground_logit(coarse_logits).sigmoid())
        x = self.middle_decoder(guided_features, middle)
        middle_logits = self.middle_seg(self.dropout(x))
        x = self.fine_decoder(x * (2 + compute_foreground_logit(middle_logits).sigmoid()), fine)
        return [coarse_logits, middle_logits, self.cls_seg(x)], guided_features


def _compute_feedback_map(logits: Tensor) -> Tensor:
    """Scale the foreground probability to [-1, 1], so that 0 can denote a missing prediction."""
    return 2 * compute_foreground_logit(logits.float()).sigmoid() - 1


def _stack_views(current: Tensor, previous: Tensor) -> Tensor:
    """Stack (B, ...) values of frames t and t-1 into the (B, 3, ...) of the three views."""
    return torch.stack([current, previous, previous], dim=1)
