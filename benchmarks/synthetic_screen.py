"""A synthetic 1080p endoscopy screen, with a patient information panel and a thumbnail."""

import string
from collections.abc import Iterator
from pathlib import Path

import cv2
import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from mmseg_polyp.data_index.indexing import index_dataset
from mmseg_polyp.field_of_view import Box
from mmseg_polyp.fileio.images import read_image

SCREEN_SHAPE = (1080, 1920, 3)
VIEW_BOX = Box(x=560, y=20, width=1330, height=1040)
VIEW_SIZE = (VIEW_BOX.width, VIEW_BOX.height)
PANEL_LINES = ("NAME: TEST PATIENT", "ID: 000000", "BORN: 1900-01-01", "CVP: 1/4", "SCOPE: 0")
TEXT_COLOR = (235, 235, 235)
FONT_DIRECTORY = Path(matplotlib.get_data_path(), "fonts/ttf")
FONT_NAMES = ("DejaVuSans", "DejaVuSans-Bold", "DejaVuSansMono", "DejaVuSansMono-Bold", "cmss10")
IDENTIFIER_COLORS = ("white",) * 5 + ("lightgray", "yellow", "lime", "cyan", "black")


def compose_screen(image: np.ndarray, thumbnail: np.ndarray) -> np.ndarray:
    """Draw an RGB screen with ``image`` in ``VIEW_BOX`` and ``thumbnail`` below the panel."""
    screen = np.full(SCREEN_SHAPE, 16, np.uint8)
    for line_index, text in enumerate(PANEL_LINES):
        origin = 30, 80 + 56 * line_index
        cv2.putText(screen, text, origin, cv2.FONT_HERSHEY_SIMPLEX, 1.3, TEXT_COLOR, 3, cv2.LINE_AA)
    screen[700:1020, 60:460] = cv2.resize(thumbnail, (400, 320))
    screen[VIEW_BOX.slices] = cv2.resize(image, VIEW_SIZE, interpolation=cv2.INTER_CUBIC)
    return screen


def draw_identifier(image: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, Box]:
    """Draw a random name, number or date over a copy of ``image``, then blur and compress it.

    Returns:
        The (H, W, 3) RGB image, and the bounding box of the text.
    """

    def sample_word(alphabet: str) -> str:
        return "".join(rng.choice(list(alphabet), rng.integers(4, 9)))

    names = [sample_word(string.ascii_lowercase) for _ in range(2)]
    date = "/".join(f"{value:02}" for value in rng.integers((1, 1, 1930), (29, 13, 2020)))
    text = rng.choice(
        [
            " ".join(names).title(),
            ", ".join(names).upper(),
            f"ID {sample_word(string.digits)}",
            date,
        ]
    )
    height, width = image.shape[:2]
    font_size = max(min(height, width) * np.exp(rng.uniform(np.log(0.02), np.log(0.08))), 9)
    font = ImageFont.truetype(FONT_DIRECTORY / f"{rng.choice(FONT_NAMES)}.ttf", font_size)
    x = rng.uniform(0.1 * width, max(0.9 * width - font.getlength(text), 0.11 * width))
    origin = int(x), int(rng.uniform(0.15, 0.8) * height)
    canvas = Image.fromarray(image)
    draw = ImageDraw.Draw(canvas)
    color = str(rng.choice(IDENTIFIER_COLORS))
    outline_width = int(rng.random() < 0.15 and color != "black")
    draw.text(origin, text, color, font, stroke_width=outline_width, stroke_fill="black")
    left, top, right, bottom = map(int, draw.textbbox(origin, text, font))
    pixels = cv2.GaussianBlur(np.array(canvas)[..., ::-1], (3, 3), rng.uniform(0.1, 0.7))
    _, data = cv2.imencode(".jpg", pixels, (cv2.IMWRITE_JPEG_QUALITY, 85))
    box = Box(left, top, min(right, width) - left, bottom - top)
    return cv2.imdecode(data, cv2.IMREAD_COLOR_RGB), box


def iter_validation_images(polypgen_root: Path) -> Iterator[np.ndarray]:
    """Yield the frames of PolypGen's validation sequences in temporal order."""
    for frame in index_dataset(polypgen_root).frames:
        if frame.split == "val":
            yield read_image(Path(frame.image_path))
