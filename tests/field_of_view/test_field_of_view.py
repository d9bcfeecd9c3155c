"""Detection of the field of view on synthetic screens."""

import cv2
import numpy as np
import pytest
from helpers import compose_screen, generate_tissue
from hypothesis import given
from hypothesis import strategies as st

from mmseg_polyp.datasets.synthetic.generation import generate_scene
from mmseg_polyp.errors import PolypError
from mmseg_polyp.field_of_view import FieldOfViewDetector, detect_field_of_view

EXPECTED_BOX = (200, 10, 190, 200)  # Of `generate_tissue()` in `compose_screen`.
BLACK = (0, 0, 0)
BACKGROUND_COLORS = [
    BLACK,
    (16, 16, 16),
    (20, 40, 110),
    (128, 128, 128),
    (255, 255, 255),
    (225, 200, 165),
    (90, 20, 20),
]


@given(
    x=st.integers(0, 20) | st.integers(120, 160),
    y=st.integers(0, 24),
    width=st.integers(200, 240),
    color=st.sampled_from(BACKGROUND_COLORS),
    has_thumbnail=st.booleans(),
    scale=st.sampled_from([1, 3]),
)
def test_detected_box_is_pixel_exact(x, y, width, color, has_thumbnail, scale):
    thumbnail = generate_tissue(seed=1) if has_thumbnail else None
    screen = compose_screen(generate_tissue((width, 200)), thumbnail, (x, y), colour=color)
    screen = screen.repeat(scale, 0).repeat(scale, 1)
    view = detect_field_of_view(screen)
    assert view.box == (scale * x, scale * y, scale * width, scale * 200)
    assert np.array_equal(view.extract_tissue(screen), view.crop(screen))


def test_box_excludes_adjoining_thumbnails():
    screen = compose_screen(generate_tissue((220, 200)), None, (170, 10))
    screen[140:200, 110:175] = generate_tissue((65, 60), seed=1)
    screen[15:75, 110:175] = generate_tissue((65, 60), seed=2)
    assert detect_field_of_view(screen).box == (170, 10, 220, 200)


def test_box_excludes_overlapping_scope_guide():
    screen = compose_screen(generate_tissue((220, 200)), None, (170, 10))
    screen[145:, 100:200] = (40, 180, 140)
    assert detect_field_of_view(screen).box == (170, 10, 220, 200)


def test_uniform_border_is_not_cropped_but_its_text_is_masked():
    image = np.pad(generate_tissue((240, 200)), ((12, 12), (30, 20), (0, 0)))
    cv2.fillConvexPoly(image, np.array([(0, 0), (110, 0), (0, 90)]), BLACK)
    cv2.putText(image, "NAME", (4, 22), 0, 0.4, (255, 255, 255))
    view = detect_field_of_view(image)
    assert view.box == view.frame
    tissue = view.extract_tissue(image)
    assert not tissue[:25, :45].any()
    assert np.array_equal(tissue[90:], image[90:])


@given(st.integers(1, 300), st.integers(1, 300), st.integers(0, 99), st.integers(1, 9))
def test_box_is_nonempty_and_inside_any_frame(width, height, seed, block_count):
    rng = np.random.default_rng(seed)
    colors = rng.integers(256, size=(block_count, block_count, 3))
    blocks = np.where(rng.integers(2, size=(block_count, block_count, 1)), colors, 0)
    image = cv2.resize(blocks.astype(np.uint8), (width, height), interpolation=cv2.INTER_NEAREST)
    detector = FieldOfViewDetector()
    for frame in (image, image[::-1].copy(), image[:, ::-1].copy()):
        view = detector(frame)
        assert view.box.area > 0
        assert view.extract_tissue(frame).shape[:2] == (view.box.height, view.box.width)


@given(st.integers(1, 12), st.integers(1, 12), st.integers(0, 99))
def test_crop_of_tiny_image_is_nonempty(width, height, seed):
    image = cv2.resize(generate_tissue(seed=seed), (width, height))
    assert detect_field_of_view(image).crop(image).size


def test_non_endoscopic_image_is_empty():
    image = np.zeros((200, 200, 3), np.uint8)
    for center in np.random.default_rng(0).integers(200, size=(15, 2)).tolist():
        cv2.circle(image, center, 9, (150, 150, 150), -1)
    view = detect_field_of_view(image)
    assert view.box == view.frame
    assert view.is_empty


def test_image_with_only_thumbnail_is_empty():
    tissue = generate_tissue()
    screen = compose_screen(np.zeros_like(tissue), tissue, colour=BLACK)
    assert detect_field_of_view(screen).is_empty


@given(st.integers(0, 999), st.sampled_from([(64, 48), (160, 120), (333, 250)]), st.booleans())
def test_uniform_tissue_is_not_classified_as_panel(seed, size, is_constant):
    image = generate_scene(np.random.default_rng(seed), size)[0][..., ::-1].copy()
    if is_constant:
        image[:] = (200, 110, 100)
        cv2.circle(image, (size[0] // 3, size[1] // 2), size[1] // 5, (240, 170, 150), -1)
    view = detect_field_of_view(image)
    assert view.box == view.frame
    assert not view.is_empty


def test_dark_frames_do_not_change_box():
    tissue = generate_tissue()
    black = np.zeros_like(tissue)
    shaded = (tissue * np.linspace(-1, 1, 190).clip(0)[:, None]).astype(np.uint8)
    images = [black, tissue, *[shaded, black, tissue // 16] * 8, tissue]
    detector = FieldOfViewDetector()
    first_view, *later_views = (
        detector(compose_screen(image, tissue, colour=BLACK)) for image in images
    )
    assert first_view.is_empty
    assert not first_view.extract_tissue(compose_screen(tissue)).any()
    assert {view.box for view in later_views} == {EXPECTED_BOX}
    assert not later_views[-1].is_empty


@pytest.mark.parametrize("color", BACKGROUND_COLORS)
def test_title_card_within_video_is_empty(color):
    title_card = np.full((225, 400, 3), color, np.uint8)
    cv2.putText(title_card, "NAME 1900-01-01", (150, 110), 0, 0.6, (255 - max(color),) * 3)
    detector = FieldOfViewDetector()
    for _ in range(3):
        detector(compose_screen(generate_tissue()))
    view = detector(title_card)
    assert view.is_empty
    assert view.box == EXPECTED_BOX
    assert not view.extract_tissue(title_card).any()


@pytest.mark.parametrize(
    "background",
    [
        np.random.default_rng(0).normal(25, 6, (225, 400, 3)).clip(0),
        np.linspace((0, 0, 40), (40, 90, 200), 225)[:, None],
    ],
    ids=["noise", "gradient"],
)
def test_box_is_detected_on_nonuniform_background(background):
    screen = np.broadcast_to(background, (225, 400, 3)).astype(np.uint8)
    screen[10:210, 200:390] = generate_tissue()
    assert np.abs(np.subtract(detect_field_of_view(screen).box, EXPECTED_BOX)).max() <= 2


def test_layout_change_is_detected_without_delay():
    tissue = generate_tissue()
    frames = [generate_tissue((400, 225))] * 7
    frames += [compose_screen(tissue, tissue)] * 7
    frames.append(compose_screen(tissue, tissue, (5, 5)))
    detector = FieldOfViewDetector()
    boxes = [detector(frame).box for frame in frames]
    assert boxes[7] == EXPECTED_BOX
    assert boxes[11:] == [EXPECTED_BOX] * 3 + [(5, 5, 190, 200)]


@pytest.mark.parametrize("brightness", [0, 0.05, 0.1])
def test_large_thumbnail_does_not_replace_dark_view(brightness):
    tissue = generate_tissue()
    detector = FieldOfViewDetector()
    for image in [tissue] * 3 + [(tissue * brightness).astype(np.uint8)] * 30 + [tissue]:
        screen = compose_screen(image, colour=BLACK)
        screen[100:215, 5:140] = generate_tissue((135, 115), seed=1)
        assert detector(screen).box == EXPECTED_BOX


def test_circular_view_excludes_circular_thumbnail():
    screen = np.zeros((225, 400, 3), np.uint8)
    for center, radius in (((290, 112), 105), ((50, 180), 35)):
        disk = cv2.circle(np.zeros((225, 400), np.uint8), center, radius, 1, -1)
        cv2.copyTo(cv2.GaussianBlur(generate_tissue((400, 225)), (0, 0), 2), disk, screen)
    screen = cv2.GaussianBlur(screen, (0, 0), 4)
    view = detect_field_of_view(screen)
    masked = view.paste(view.extract_tissue(screen))
    assert not masked[:, :100].any()
    assert np.array_equal(masked[60:160, 200:380], screen[60:160, 200:380])


@pytest.mark.parametrize("view_option", ["left", "1,2,3", (0, 0, 0, 5), "-1,0,5,5", "300,0,101,9"])
def test_detector_rejects_invalid_view_option(view_option):
    with pytest.raises(PolypError, match="the view"):
        FieldOfViewDetector(view_option)(compose_screen(generate_tissue()))
