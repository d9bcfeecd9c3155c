from pathlib import Path

import numpy as np
import pytest
from helpers import generate_frames, save_image
from mmengine.registry import init_default_scope


@pytest.fixture(autouse=True)
def mmseg_scope():
    init_default_scope("mmseg")


@pytest.fixture
def mask():
    """A 96 x 96 mask with one rectangle of 1200 foreground pixels."""
    return np.pad(np.ones((30, 40), np.uint8), ((14, 52), (40, 16)))


@pytest.fixture
def mask_image(mask):
    """An image that is white on the foreground of ``mask``, and black elsewhere."""
    return np.dstack([mask * np.uint8(255)] * 3)


@pytest.fixture
def partly_labeled_manifest(mask):
    """A clip of eight frames with two masks, a polyp-free still and a still with a polyp."""
    save_image("m.png", mask)
    for index, image in enumerate(generate_frames(10, (96, 96))):
        save_image(f"{index}.png", image)
    clip_rows = [f"{index}.png,{'m.png' if index in (1, 6) else ''},a" for index in range(8)]
    rows = ["image,mask,clip", *clip_rows, "8.png,none,", "9.png,m.png,"]
    Path("list.csv").write_text("\n".join(rows))
    return "list.csv"
