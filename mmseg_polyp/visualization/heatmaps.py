"""Heat maps of a head's internals: PLD's intermediate features, and CMA's attention."""

from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmseg_polyp.data_index.sources import Clip
from mmseg_polyp.errors import PolypError
from mmseg_polyp.models import CMAHead, PLDHead
from mmseg_polyp.streaming.dmr import CMAState
from mmseg_polyp.utils.resizing import convert_to_batch

from .drawing import create_thumbnail, draw_heatmap, draw_image_grid

if TYPE_CHECKING:
    from mmseg_polyp.inference.inferencer import PolypInferencer
    from mmseg_polyp.inference.prediction import Prediction

TILE_SIZE = 224
EPSILON = 1e-9
COARSEST_STRIDE = 32
REFERENCE_ROLES = ("semantic", "confidence")

type GridRow = list[tuple[str, np.ndarray]]


class _AttentionTrace(NamedTuple):
    """What CMA received and produced for one frame.

    Attributes:
        state: The video state before the frame.
        attention_inputs: The query, key, value and mask of the first attention call.
        prediction: The result for the frame.
        thumbnails: The frame and those in ``state``, by frame index.
    """

    state: CMAState
    attention_inputs: tuple[Tensor, ...]
    prediction: Prediction
    thumbnails: dict[int, np.ndarray]


def draw_heatmaps(
    inferencer: PolypInferencer, clip: Clip, frame_index: int | None = None
) -> np.ndarray:
    """Draw a grid of heat maps for one frame, as an (H, W, 3) RGB image.

    Args:
        inferencer: A model with a ``PLDHead`` or a ``CMAHead``, with the torch back end on the CPU.
        clip: The clip that contains the frame.
        frame_index: The index of the frame in ``clip``. Defaults to the middle frame.
    """
    head = inferencer.network.head
    if not isinstance(head, PLDHead | CMAHead):
        raise PolypError(f"heat maps require a PLDHead or a CMAHead, got {type(head).__name__}")
    frame_count = clip.count_frames()
    if frame_index is None:
        frame_index = frame_count // 2
    if not 0 <= frame_index < frame_count:
        raise PolypError(f"the frame index must be in [0, {frame_count}), got {frame_index}")
    if isinstance(head, PLDHead):
        rows = _draw_pld_rows(inferencer, clip, frame_index)
    else:
        rows = _draw_cma_rows(inferencer, clip, frame_index)
    return draw_image_grid(rows, TILE_SIZE)


def _draw_pld_rows(inferencer: PolypInferencer, clip: Clip, frame_index: int) -> list[GridRow]:
    """Draw SSFormer's Figure 2: the channel mean after each Local Emphasis and each fusion."""
    head = inferencer.network.head
    mean_features: list[Tensor] = []

    def record_output(module: nn.Module, inputs: tuple, output: Tensor) -> None:
        mean_features.append(output[0].mean(0))

    frame = next(islice(clip.iter_frames(), frame_index, None))
    modules = [*head.emphases, *head.fusions]
    hook_handles = [module.register_forward_hook(record_output) for module in modules]
    try:
        prediction = inferencer(frame.image).view_predictions[0]
    finally:
        for handle in hook_handles:
            handle.remove()

    thumbnail = _create_tissue_thumbnail(prediction)
    # An image with several fields of view has one forward pass for each.
    first_features = mean_features[: len(modules)]
    tiles = [draw_heatmap(thumbnail, _normalize_min_max(feature)) for feature in first_features]
    stage_count = len(head.emphases)
    emphasis_row = [
        (f"Local Emphasis, stage {stage}", tiles[stage - 1]) for stage in range(stage_count, 0, -1)
    ]
    fusion_row = [
        (f"fused with stage {stage_count - step}", tile)
        for step, tile in enumerate(tiles[stage_count:], start=1)
    ]
    fusion_row.append(("prediction", prediction.draw_view()))
    return [emphasis_row, fusion_row]


def _draw_cma_rows(inferencer: PolypInferencer, clip: Clip, frame_index: int) -> list[GridRow]:
    """Draw the attention of the predicted polyp's tokens, for each attended frame and scale."""
    head = inferencer.network.head
    state, attention_inputs, prediction, thumbnails = _trace_attention(
        inferencer, clip, frame_index
    )
    neighbor_indices = state.numbers[0, head.num_references :].tolist()
    context_indices = [*prediction.references, *neighbor_indices]
    attended_indices = [*context_indices, frame_index]

    roles = list(REFERENCE_ROLES[: head.num_references])
    roles.extend("neighbor" for _ in neighbor_indices)
    frame_row = [
        (f"{role}: frame {index}", thumbnails[index])
        for role, index in zip(roles, context_indices, strict=True)
    ]
    frame_row.append((f"current: frame {frame_index}", prediction.draw_view()))

    feature_maps = (state.fine, state.middle, state.coarse)
    grid_height, grid_width = feature_maps[head.token_grid_index].shape[2:]
    token_probability = F.adaptive_avg_pool2d(
        prediction.logits.sigmoid(), (grid_height, grid_width)
    )
    query_weights = token_probability.flatten() + EPSILON
    attention = _compute_weighted_attention(attention_inputs, query_weights / query_weights.sum())
    attention = attention.view(
        -1, head.cma.num_heads, len(attended_indices), grid_height, grid_width
    ).mean(1)

    rows = [frame_row]
    for scale_index, scale_attention in enumerate(attention):
        stride = COARSEST_STRIDE // 2 ** (len(attention) - 1 - scale_index)
        scale_name = "all scales" if head.cma.concat_scales else f"stride {stride}"
        row = []
        for index, frame_attention in zip(attended_indices, scale_attention, strict=True):
            heatmap = (frame_attention / scale_attention.max()).numpy()
            caption = f"{scale_name}: {frame_attention.sum():.0%}"
            row.append((caption, draw_heatmap(thumbnails[index], heatmap)))
        rows.append(row)
    return rows


def _trace_attention(inferencer: PolypInferencer, clip: Clip, frame_index: int) -> _AttentionTrace:
    """Stream ``clip`` up to and including ``frame_index``, and record the last frame's inputs."""
    network = inferencer.network
    stream = inferencer.stream()
    attention_calls: list[tuple[Tensor, ...]] = []
    thumbnails: dict[int, np.ndarray] = {}
    hook_handle = network.head.cma.attention.register_forward_pre_hook(
        lambda module, inputs: attention_calls.append(inputs)
    )
    try:
        for index, frame in enumerate(islice(clip.iter_frames(), frame_index + 1)):
            state_tensors = stream.state
            if not state_tensors:
                model_input = convert_to_batch(inferencer.preprocessor(frame.image))
                state_tensors = network.create_initial_state(model_input)
            state = CMAState._make(state_tensors)
            attention_calls.clear()
            prediction = stream(frame.image)
            # Keep only the frames in the state, so that memory does not grow with the clip.
            stored_indices = state.numbers[0].tolist()
            thumbnails = {key: image for key, image in thumbnails.items() if key in stored_indices}
            thumbnails[index] = _create_tissue_thumbnail(prediction)
    finally:
        hook_handle.remove()
    if frame_index not in thumbnails:
        # A video's header may overstate its frame count.
        raise PolypError(f"the source ends before frame {frame_index}")
    return _AttentionTrace(state, attention_calls[0], prediction, thumbnails)


def _compute_weighted_attention(
    attention_inputs: tuple[Tensor, ...], query_weights: Tensor
) -> Tensor:
    """Average the attention of the first N queries with (N,) weights, giving (heads, keys)."""
    query, key, _, attention_mask = (tensor[0] for tensor in attention_inputs)
    query_count = len(query_weights)
    scores = query[:, :query_count] @ key.transpose(1, 2) / query.shape[2] ** 0.5
    scores = scores.masked_fill(~attention_mask[:, :query_count], -torch.inf)
    return query_weights @ scores.softmax(2)


def _normalize_min_max(values: Tensor) -> np.ndarray:
    return ((values - values.min()) / (values.max() - values.min() + EPSILON)).numpy()


def _create_tissue_thumbnail(prediction: Prediction) -> np.ndarray:
    return create_thumbnail(prediction.view.extract_tissue(prediction.image), TILE_SIZE)
