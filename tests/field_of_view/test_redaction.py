"""What ``extract_tissue`` and ``redact_image`` copy: tissue, but no wallpaper, text or face."""

from pathlib import Path

import cv2
import numpy as np
import pytest
from helpers import compose_screen, generate_tissue, save_image
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from matplotlib import cbook

from mmseg_polyp.data_index.records import POLYP_FREE, FrameRecord
from mmseg_polyp.datasets.synthetic.generation import generate_scene
from mmseg_polyp.field_of_view import (
    BACKGROUND_LOGIT,
    FieldOfViewDetector,
    detect_field_of_view,
    redact_image,
)
from mmseg_polyp.fileio.images import read_image
from mmseg_polyp.visualization.contact_sheet import draw_contact_sheet

SIZE = (400, 320)
VIEW_SLICES = np.s_[20:340, 220:620]
WHITE = (255, 255, 255)
MAX_TEXT_CONTRAST = 12
PORTRAIT_PATH = Path(cbook.get_sample_data("grace_hopper.jpg", asfileobj=False))


def generate_mucosa(size, seed=0):
    """Generate tissue whose shading is as smooth as that of real mucosa."""
    return cv2.resize(generate_tissue((120, 120), seed)[40:80, 40:80], size)


def draw_text(image, color=WHITE, scale=0.7, thickness=2, origin=(40, 160)):
    """Return a copy of ``image`` with an identifier, and the mask of its glyphs."""
    canvas = np.zeros(image.shape[:2], np.uint8)
    cv2.putText(canvas, "DOE Jane 1961", origin, cv2.FONT_HERSHEY_SIMPLEX, scale, 255, thickness)
    return np.where(canvas[..., None] > 127, np.uint8(color), image), canvas > 127


def measure_text_contrast(image, text_mask):
    border = cv2.dilate(text_mask.view(np.uint8), np.ones((5, 5))).view(bool) & ~text_mask
    return np.abs(image[text_mask].mean(0) - image[border].mean(0)).max()


def redact_video(frames, view_option="auto"):
    detector = FieldOfViewDetector(view_option, track_text=True)
    views = [detector(frame) for frame in frames]
    return [
        view.paste(view.extract_tissue(frame)) for view, frame in zip(views, frames, strict=True)
    ]


def generate_wallpaper(seed=0):
    noise = np.random.default_rng(seed).integers(0, 110, (90, 160, 1), np.uint8)
    return noise.repeat(4, 0).repeat(4, 1) + np.uint8((10, 30, 70))


@pytest.mark.parametrize("color", [WHITE, (0, 0, 0), (255, 255, 0), (0, 255, 0)])
@pytest.mark.parametrize(("scale", "thickness"), [(0.45, 1), (0.7, 2), (1.3, 3)])
def test_text_over_tissue_is_covered(color, scale, thickness):
    image, text_mask = draw_text(generate_mucosa(SIZE), color, scale, thickness)
    redacted = redact_image(image)
    assert measure_text_contrast(redacted, text_mask) < MAX_TEXT_CONTRAST
    assert np.array_equal(redacted[200:], image[200:])


@pytest.mark.parametrize("matrix", [np.diag((0.3, 1, 0.3)), np.full((3, 3), 1 / 3)])
def test_tinted_and_gray_tissue_is_kept(matrix):
    image = cv2.transform(generate_scene(np.random.default_rng(0), SIZE)[0][..., ::-1], matrix)
    assert (redact_image(image) == image).mean() > 0.98


@settings(max_examples=12, phases=[Phase.generate])
@given(st.integers(0, 999))
def test_highlights_are_not_covered_as_text(seed):
    image = generate_mucosa(SIZE, seed)
    for x, y, radius in np.random.default_rng(seed).integers(1, (*SIZE, 5), (20, 3)).tolist():
        cv2.circle(image, (x, y), radius, WHITE, -1)
    assert np.array_equal(redact_image(image), image)


@pytest.mark.parametrize("view_option", ["auto", (0, 0, 390, 320)])
def test_text_that_appears_between_keyframes_is_covered_at_once(view_option):
    tissue = generate_mucosa(SIZE)
    image, text_mask = draw_text(tissue)
    overlay = redact_video([tissue] * 3 + [image], view_option)[-1]
    assert measure_text_contrast(overlay, text_mask) < MAX_TEXT_CONTRAST


def test_title_card_stays_covered_while_it_fades_out():
    tissue = generate_mucosa(SIZE)
    card, text_mask = draw_text(np.full_like(tissue, (20, 30, 70)))
    opacities = np.linspace(-0.2, 3, 60).clip(0, 1)
    overlays = redact_video([cv2.addWeighted(tissue, a, card, 1 - a, 0) for a in opacities])
    assert max(measure_text_contrast(image, text_mask) for image in overlays) < MAX_TEXT_CONTRAST
    assert np.array_equal(overlays[-1], tissue)


def test_full_view_is_copied_unchanged():
    image, _ = draw_text(generate_wallpaper())
    assert np.array_equal(redact_video([image], "full")[0], image)


@pytest.mark.parametrize("seed", range(3))
def test_wallpaper_around_rectangular_view_is_black(seed):
    screen = generate_wallpaper(seed)
    screen[VIEW_SLICES] = generate_mucosa(SIZE, seed)
    redacted = redact_image(screen)
    assert not redacted[:, :214].any()
    assert np.array_equal(redacted[24:336, 224:616], screen[24:336, 224:616])


def test_wallpaper_around_moving_circular_view_is_black():
    disk = cv2.circle(np.zeros((360, 640), np.uint8), (420, 180), 160, 1, -1)
    wallpaper = cv2.GaussianBlur(generate_wallpaper(), (0, 0), 3)
    frames = [
        cv2.copyTo(generate_mucosa((640, 360), seed), disk, wallpaper.copy()) for seed in range(8)
    ]
    overlay = redact_video(frames)[-1]
    assert not overlay[:, :245].any()
    assert np.array_equal(overlay[80:280, 320:520], frames[-1][80:280, 320:520])


def test_portrait_is_black_and_has_no_foreground():
    portrait = read_image(PORTRAIT_PATH)
    logits = detect_field_of_view(portrait).mask_logits(np.ones((8, 8), np.float32))
    assert not redact_image(portrait).any()
    assert (logits == BACKGROUND_LOGIT).all()


def test_only_frames_outside_the_body_are_empty():
    tissue = generate_mucosa(SIZE)
    portrait = cv2.resize(read_image(PORTRAIT_PATH), SIZE)
    detector = FieldOfViewDetector()
    is_empty = [detector(frame).is_empty for frame in [tissue] * 3 + [portrait] * 2 + [tissue]]
    assert is_empty == [False] * 3 + [True] * 2 + [False]


def test_contact_sheet_omits_the_screen(tmp_path):
    screen = compose_screen(generate_tissue(), colour=(0, 0, 200))
    frame = FrameRecord(str(save_image(tmp_path / "a.png", screen)), POLYP_FREE, name="a")
    red, _, blue = cv2.split(draw_contact_sheet([frame])[20:])
    assert red.max() > 150
    assert blue.max() < 150
