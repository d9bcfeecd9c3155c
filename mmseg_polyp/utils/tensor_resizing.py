"""The resizes of :mod:`.resizing` and OpenCV's bilinear one as tensor code, for GPUs and ONNX.

Each reproduces the fixed-point arithmetic of the CPU's uint8 kernel in float32, with only gathers,
elementwise operations and sums. The result therefore depends neither on TF32 nor on a runtime's
own ``Resize``. Every ``size`` is (width, height), and an input size may be symbolic.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, cast

import torch
from torch import Tensor

from .resizing import MAX_FRACTION_BITS

# The denominators of OpenCV's fixed-point weights.
BILINEAR_WEIGHT_SCALE = 2048
GAUSSIAN_WEIGHT_SCALE = 256
# A graph for any frame size has this many conditional halvings. A frame of 16 or more times the
# output size gets a wider blur instead of further halvings.
MAX_SYMBOLIC_HALVING_COUNT = 3

type TensorResize = Callable[[Tensor], Tensor]
"""Maps a (C, H, W) image to a (C, h, w) float32 image. Both hold integers in [0, 255]."""


class _Filter(NamedTuple):
    """A filter along one axis: output i is the sum of ``weights[:, i] * input[indices[:, i]]``.

    Attributes:
        indices: The (taps, output length) input indices.
        weights: The (taps, output length) weights, or (taps, 1) if all outputs share them.
    """

    indices: Tensor
    weights: Tensor


def create_smooth_resize(
    input_size: Sequence[int], size: Sequence[int], device: torch.device
) -> TensorResize:
    """Create the equivalent of :func:`resize_image`, for images of ``input_size`` on ``device``."""
    horizontal = _create_triangle_filter(input_size[0], size[0], device)
    vertical = _create_triangle_filter(input_size[1], size[1], device)

    def resize(image: Tensor) -> Tensor:
        columns = _round_half_up(_multiply_taps(image.transpose(1, 2), horizontal).sum(1))
        return _round_half_up(_multiply_taps(columns.transpose(1, 2), vertical).sum(1))

    return resize


def create_quick_resize(
    input_size: Sequence[int], size: Sequence[int], device: torch.device
) -> TensorResize:
    """Create the equivalent of :func:`resize_image_fast`. See :func:`create_smooth_resize`."""
    width, height = input_size
    halvings: list[TensorResize] = []
    while _may_need_halving((width, height), size, len(halvings)):
        # With a symbolic size, the stride is 1 for an image that is already small enough.
        ratio = torch.sym_min(width // size[0], height // size[1])
        stride = cast(int, torch.sym_max(torch.sym_min(ratio, 2), 1))
        width, height = width // stride, height // stride
        rows = torch.arange(height, device=device) * stride
        columns = torch.arange(width, device=device) * stride
        halvings.append(partial(_halve_image, rows=rows, columns=columns, offset=stride - 1))
    horizontal = _create_gaussian_filter(width, size[0], device)
    vertical = _create_gaussian_filter(height, size[1], device)
    resize_bilinear = create_bilinear_resize((width, height), size, device)

    def resize(image: Tensor) -> Tensor:
        image = image.float()
        for halve_image in halvings:
            image = halve_image(image)
        image = _multiply_taps(image, vertical).sum(1)
        image = _multiply_taps(image.transpose(1, 2), horizontal).sum(1)
        return resize_bilinear(_round_half_up(image).transpose(1, 2))

    return resize


def create_bilinear_resize(
    input_size: Sequence[int], size: Sequence[int], device: torch.device
) -> TensorResize:
    """Create the equivalent of ``cv2.resize`` on uint8. See :func:`create_smooth_resize`."""
    horizontal = _create_bilinear_filter(input_size[0], size[0], device)
    vertical = _create_bilinear_filter(input_size[1], size[1], device)

    def resize(image: Tensor) -> Tensor:
        # OpenCV truncates to 7 fractional bits after the first pass, and each product to 2.
        columns = (_multiply_taps(image.transpose(1, 2), horizontal).sum(1) * 128).floor() / 32
        return _round_half_up(_multiply_taps(columns.transpose(1, 2), vertical).floor().sum(1) / 4)

    return resize


# The keys are the modes of a GeometricOperation.
TENSOR_RESIZE_FACTORIES = dict(
    smooth=create_smooth_resize, quick=create_quick_resize, bilinear=create_bilinear_resize
)


def _multiply_taps(image: Tensor, axis_filter: _Filter) -> Tensor:
    """Return the (C, taps, output length, W) weighted rows of a (C, H, W) ``image``."""
    indices, weights = axis_filter
    rows = image.index_select(1, indices.flatten()).unflatten(1, indices.shape)
    return rows * weights[:, :, None]


def _round_half_up(values: Tensor) -> Tensor:
    return (values + 0.5).floor()


def _may_need_halving(input_size: Sequence[int], size: Sequence[int], halving_count: int) -> bool:
    if any(isinstance(length, torch.SymInt) for length in input_size):
        return halving_count < MAX_SYMBOLIC_HALVING_COUNT
    return input_size[0] >= 2 * size[0] and input_size[1] >= 2 * size[1]


def _halve_image(image: Tensor, rows: Tensor, columns: Tensor, offset: int) -> Tensor:
    """Average the four pixels at ``rows`` and ``columns`` and at ``offset`` after them."""
    # Runtimes gather whole rows much faster than single pixels.
    for indices in (rows, columns):
        image = image.index_select(1, indices) + image.index_select(1, indices + offset)
        image = image.transpose(1, 2)
    return _round_half_up(image / 4)


def _compute_centers(input_length: int, output_length: int, device: torch.device) -> Tensor:
    """Return the center of each output pixel, in units of 1 / (2 output_length) input pixels."""
    return (2 * torch.arange(output_length, device=device) + 1) * input_length


def _divide_integers(dividend: Tensor, divisor: int) -> Tensor:
    # Flooring would export as several operations. It differs only for a negative dividend.
    return dividend.div(divisor, rounding_mode="trunc")


def _create_triangle_filter(input_length: int, output_length: int, device: torch.device) -> _Filter:
    """Create the antialiasing filter, with weights that are quantized as in torch's kernel."""
    centers = _compute_centers(input_length, output_length, device)
    support = 2 * cast(int, torch.sym_max(input_length, output_length))
    starts = _divide_integers((centers - support + output_length).clamp(min=0), 2 * output_length)
    tap_count = (support + output_length - 1) // output_length
    indices = torch.arange(tap_count, device=device)[:, None] + starts
    distances = ((2 * indices + 1) * output_length - centers).float().abs()
    weights = (support - distances).relu() * (indices < input_length).float()
    weights = weights / weights.sum(0, keepdim=True)
    # The weight scale is the largest power of two at which every weight fits in an int16.
    powers = 2.0 ** torch.arange(MAX_FRACTION_BITS + 1, device=device)
    weight_scale = (powers * (weights.amax((0, 1)) * powers + 0.5 < 2**15).float()).amax(0)
    weights = _round_half_up(weights * weight_scale) / weight_scale
    return _Filter(indices.clamp(max=input_length - 1), weights)


def _create_gaussian_filter(input_length: int, output_length: int, device: torch.device) -> _Filter:
    """Create the blur of :func:`resize_image_fast`, with ``cv2.GaussianBlur``'s uint8 weights."""
    scale = torch.ones(1, device=device) * input_length / output_length
    variance = (scale * scale - 1).clamp(min=1e-3) / 6
    radius = (3 * variance.sqrt() + 0.75).floor()
    # An upper bound of the radius that depends on the sizes alone.
    max_radius = (5 * input_length + 3 * output_length) // (4 * output_length)
    offsets = torch.arange(2 * max_radius + 1, device=device) - max_radius
    distances = offsets.float().abs()
    weights = (-0.5 * distances * distances / variance).exp() * (distances < radius + 0.5).float()
    weights = weights / weights.sum(0, keepdim=True) * GAUSSIAN_WEIGHT_SCALE
    # OpenCV diffuses the rounding error, which is the same as rounding the cumulative sums.
    sums = weights.cumsum(0)
    weights = (_round_half_up(sums) - _round_half_up(sums - weights)) / GAUSSIAN_WEIGHT_SCALE
    # The border is reflected without repeating the edge pixel.
    last_index = input_length - 1
    indices = (offsets[:, None] + torch.arange(input_length, device=device)).abs()
    indices = (last_index - (indices - last_index).abs()).clamp(min=0)
    return _Filter(indices, weights[:, None])


def _create_bilinear_filter(input_length: int, output_length: int, device: torch.device) -> _Filter:
    # Relative to the center of input pixel -1, so that no position is negative.
    positions = _compute_centers(input_length, output_length, device) + output_length
    next_indices = _divide_integers(positions, 2 * output_length)
    fractions = (positions - next_indices * 2 * output_length).float() / (2 * output_length)
    weights = (fractions * BILINEAR_WEIGHT_SCALE).round() / BILINEAR_WEIGHT_SCALE
    indices = torch.stack([next_indices - 1, next_indices]).clamp(min=0).clamp(max=input_length - 1)
    return _Filter(indices, torch.stack([1 - weights, weights]))
