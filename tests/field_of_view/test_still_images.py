"""Detection of every field of view in a mosaic of captures."""

import numpy as np
import pytest
from helpers import compose_screen, generate_tissue

from mmseg_polyp.field_of_view import detect_field_of_view, detect_fields_of_view, redact_image

TILE_WIDTH, TILE_HEIGHT = 200, 160


def compose_mosaic(row_count, column_count, gutter, level=0):
    """Return an image of captures on a gray ``level``, and their boxes in reading order."""
    row_pitch, column_pitch = TILE_HEIGHT + gutter, TILE_WIDTH + gutter
    shape = row_count * row_pitch + gutter, column_count * column_pitch + gutter, 3
    mosaic = np.full(shape, level, np.uint8)
    boxes = []
    for seed, (row, column) in enumerate(np.ndindex(row_count, column_count)):
        x, y = gutter + column * column_pitch, gutter + row * row_pitch
        tile = generate_tissue((TILE_WIDTH, TILE_HEIGHT), seed)
        mosaic[y : y + TILE_HEIGHT, x : x + TILE_WIDTH] = tile * (0.6 if (row + column) % 2 else 1)
        boxes.append((x, y, TILE_WIDTH, TILE_HEIGHT))
    return mosaic, boxes


@pytest.mark.parametrize("shape", [(1, 2), (2, 2), (3, 3)])
@pytest.mark.parametrize(("gutter", "level"), [(0, 0), (16, 0), (8, 255)])
def test_each_capture_is_a_view_in_reading_order(shape, gutter, level):
    mosaic, expected_boxes = compose_mosaic(*shape, gutter, level)
    boxes = [view.box for view in detect_fields_of_view(mosaic)]
    assert len(boxes) == len(expected_boxes)
    assert np.abs(np.subtract(boxes, expected_boxes)).max() <= 10


def test_redacted_mosaic_shows_each_capture():
    mosaic, _ = compose_mosaic(2, 2, gutter=16)
    assert (redact_image(mosaic) == mosaic).mean() > 0.98


def test_thumbnail_is_not_a_view():
    screen = compose_screen(generate_tissue(), generate_tissue(seed=1))
    boxes = [view.box for view in detect_fields_of_view(screen)]
    assert boxes == [detect_field_of_view(screen).box]


def test_explicit_view_option_is_not_split():
    mosaic, _ = compose_mosaic(2, 2, gutter=16)
    assert [view.box for view in detect_fields_of_view(mosaic, (1, 2, 30, 40))] == [(1, 2, 30, 40)]
