"""Resizing for training, testing and prediction. Every ``size`` is (width, height)."""

import sys
from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

import cv2
import numpy as np

if TYPE_CHECKING:
    from torch import Tensor

# torch's uint8 kernel uses int16 fixed-point weights, with at most this many fractional bits.
MAX_FRACTION_BITS = 22
# Output pixels per block of the banded weight matrix. Small blocks contain few zeros.
BLOCK_SIZE = 8
# OpenBLAS runs a matrix product with more multiplications than this in multiple threads. While
# inference occupies the cores, synchronizing those threads makes a resize up to 50 times slower.
MAX_PRODUCT_SIZE = 2**18


def resize_image(image: np.ndarray, size: Sequence[int]) -> np.ndarray:
    """Resize an (H, W, C) uint8 image with an antialiased bilinear filter, as Pillow does.

    This never imports torch, which takes seconds. It uses torch's faster kernel if torch is
    already imported, and otherwise a NumPy implementation with bit-identical results.
    """
    if sys.modules.get("torch") is None:
        return _resize_with_numpy(image, size)
    resized = resize_batch(convert_to_batch(image), size)
    return np.ascontiguousarray(resized[0].permute(1, 2, 0).numpy())


def resize_batch(batch: Tensor, size: Sequence[int]) -> Tensor:
    """Resize a (B, C, H, W) tensor with the filter of :func:`resize_image`.

    Only the CPU has a uint8 kernel. :mod:`.tensor_resizing` reproduces it on other devices.
    """
    import torch.nn.functional as F

    resized = F.interpolate(batch, (size[1], size[0]), mode="bilinear", antialias=True)
    return resized.round() if resized.is_floating_point() else resized


def convert_to_batch(image: np.ndarray | Tensor) -> Tensor:
    """View an (H, W, C) image as a (1, C, H, W) tensor, copying only if torch requires it."""
    return convert_to_tensor(image)[None].permute(0, 3, 1, 2)


def convert_to_tensor(image: np.ndarray | Tensor) -> Tensor:
    """View ``image`` as a contiguous tensor, copying only if torch requires it."""
    import torch

    if isinstance(image, np.ndarray):
        return torch.from_numpy(np.require(image, requirements=["C", "W"]))
    return image.contiguous()


def convert_to_array(image: np.ndarray | Tensor) -> np.ndarray:
    """Return an array as it is, and a tensor on any device as an array."""
    return image if isinstance(image, np.ndarray) else image.contiguous().cpu().numpy()


def resize_image_fast(image: np.ndarray, size: Sequence[int]) -> np.ndarray:
    """Approximate :func:`resize_image` on (H, W, C) with OpenCV. This is ``QuickResize``.

    Halves the image while it is at least twice ``size``, applies a Gaussian blur with the variance
    of the antialiasing filter, and interpolates.
    """
    while image.shape[1] >= 2 * size[0] and image.shape[0] >= 2 * size[1]:
        height, width = image.shape[0] // 2, image.shape[1] // 2
        even_sized = image[: 2 * height, : 2 * width]
        image = cv2.resize(even_sized, (width, height), interpolation=cv2.INTER_AREA)
    scale = np.divide((image.shape[1], image.shape[0]), size)
    # The variance of the filter, minus the variance that interpolation adds.
    sigma_x, sigma_y = np.sqrt((scale**2 - 1).clip(1e-3) / 6)
    blurred = cv2.GaussianBlur(image, (0, 0), sigmaX=sigma_x, sigmaY=sigma_y)
    return cv2.resize(blurred, (size[0], size[1]))


def resize_labels(labels: np.ndarray, size: Sequence[int]) -> np.ndarray:
    """Resize (H, W) uint8 labels on the grid of :func:`resize_image`, by largest coverage."""
    histogram = cv2.calcHist([labels], [0], None, [256], [0, 256])
    first_label, *other_labels = np.flatnonzero(histogram).astype(np.uint8)
    resized = np.full((size[1], size[0]), first_label)
    coverages = []
    for label in other_labels:
        mask = (labels == label) * np.uint8(255)
        coverages.append(resize_image(mask[..., None], size)[..., 0])
    # The first label covers the remainder, which saves one resize.
    max_coverage = 255 - sum(coverage.astype(np.int16) for coverage in coverages)
    for label, coverage in zip(other_labels, coverages, strict=True):
        resized[coverage > max_coverage] = label
        max_coverage = np.maximum(max_coverage, coverage)
    return resized


def quantize_probability(probability: np.ndarray) -> np.ndarray:
    """Return round(255 p) as uint8. Ties round down, so ``result > 127`` equals ``p > 0.5``."""
    return np.ceil(probability * 255 - 0.5).astype(np.uint8)


class _WeightBlock(NamedTuple):
    """A block of a banded matrix: ``output[output_rows] = weights @ input[input_rows] + bias``."""

    output_rows: slice
    input_rows: slice
    weights: np.ndarray
    bias: np.ndarray


def _resize_with_numpy(image: np.ndarray, size: Sequence[int]) -> np.ndarray:
    """Reproduce torch's uint8 kernel: a horizontal pass, rounding, then a vertical pass."""
    # Centered values need one bit less, so that float32 is exact for scales up to 8 instead of 4.
    transposed = cv2.transpose(image)
    transposed -= 128
    transposed = _resize_rows(transposed.view(np.int8), size[0])
    resized = _resize_rows(cv2.transpose(transposed), size[1]).view(np.uint8) + 128
    return resized.reshape(size[1], size[0], image.shape[2])


def _resize_rows(image: np.ndarray, row_count: int) -> np.ndarray:
    """Resize axis 0 of an int8 array, which holds pixel values minus 128, to ``row_count``."""
    if len(image) == row_count:
        return image
    rows = image.reshape(len(image), -1)
    resized = np.empty((row_count, rows.shape[1]), np.int8)
    for block in _compute_weight_blocks(len(image), row_count):
        inputs = rows[block.input_rows]
        sums = np.empty((len(block.weights), rows.shape[1]), block.weights.dtype)
        chunk_width = max(MAX_PRODUCT_SIZE // block.weights.size, 1)
        for start in range(0, rows.shape[1], chunk_width):
            columns = slice(start, start + chunk_width)
            np.matmul(block.weights, inputs[:, columns].astype(sums.dtype), out=sums[:, columns])
        sums += block.bias
        np.floor(sums, out=sums)
        resized[block.output_rows] = np.minimum(sums, 127, out=sums)
    return resized.reshape(row_count, *image.shape[1:])


@lru_cache(16)
def _compute_weight_blocks(input_size: int, output_size: int) -> list[_WeightBlock]:
    """Compute the triangle filter's weights for one axis, quantized as in torch."""
    scale = input_size / output_size
    support = max(scale, 1.0)
    centers = scale * (np.arange(output_size) + 0.5)
    starts = np.maximum((centers - support + 0.5).astype(int), 0)
    stops = np.minimum((centers + support + 0.5).astype(int), input_size)
    indices = starts[:, None] + np.arange((stops - starts).max())
    distances = np.abs((indices - centers[:, None] + 0.5) * (1 / support))
    weights = np.where(indices < stops[:, None], np.maximum(1 - distances, 0), 0)
    # cumsum adds sequentially, as torch does. sum adds pairwise, which rounds differently.
    weights /= weights.cumsum(axis=1)[:, -1:]

    fraction_bits = 0
    max_weight = weights.max()
    while fraction_bits < MAX_FRACTION_BITS and max_weight * 2 ** (fraction_bits + 1) + 0.5 < 2**15:
        fraction_bits += 1
    weights = np.floor(weights * 2**fraction_bits + 0.5) / 2**fraction_bits
    # A sum has 7 integer bits. If the significand holds those and the fractional bits, the matrix
    # product is exact in any order of summation.
    dtype = np.float32 if 7 + fraction_bits <= 24 else np.float64
    # Round to nearest, and correct the centering, since quantized weights do not sum to exactly 1.
    bias = (0.5 + 128 * (weights.sum(axis=1, keepdims=True) - 1)).astype(dtype)

    blocks = []
    for first_row in range(0, output_size, BLOCK_SIZE):
        output_rows = slice(first_row, first_row + BLOCK_SIZE)
        start, stop = starts[first_row], stops[output_rows][-1]
        columns = indices[output_rows] - start
        matrix = np.zeros((len(columns), columns.max() + 1), dtype)
        np.put_along_axis(matrix, columns, weights[output_rows], axis=1)
        blocks.append(
            _WeightBlock(
                output_rows, slice(start, stop), matrix[:, : stop - start], bias[output_rows]
            )
        )
    return blocks
