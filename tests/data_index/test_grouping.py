from pathlib import Path

import cv2
import numpy as np
import pytest
from helpers import save_image

from mmseg_polyp.data_index import FrameRecord, audit_dataset, index_dataset
from mmseg_polyp.data_index.grouping import find_groups


def generate_texture(seed, width=96):
    noise = np.random.default_rng(seed).normal(size=(96, width)).astype(np.float32)
    texture = cv2.GaussianBlur(noise, (0, 0), 2.5)
    return (
        ((1 + 0.15 * texture / texture.std())[..., None] * (170, 100, 80))
        .clip(0, 255)
        .astype(np.uint8)
    )


def group_names(names):
    frames = [FrameRecord(f"/d/{name}.jpg", "none", name=name) for name in names]
    groups = find_groups(frames, fingerprints=[None] * len(frames))
    return [[frame.name for frame in group] for group in groups]


def group_images(images):
    for name, image in images.items():
        save_image(f"{name}.png", np.ascontiguousarray(image))
    frames = [
        FrameRecord(str(Path(f"{name}.png").absolute()), "none", name=name) for name in images
    ]
    return [[frame.name for frame in group] for group in find_groups(frames)]


@pytest.mark.parametrize(
    "expected_groups",
    [
        [["patient2_1", "Patient02-left", "0005_patient_2"], ["patient22_1"]],
        [["video1_frame001", "video1_frame900"], ["video2_frame001"]],
        [["colon_mp4-1", "colon_mp4-75"], ["other_mp4-1"]],
        [[f"a_jpg.rf.{'1' * 32}", f"a_jpg.rf.{'2' * 32}"], [f"b_jpg.rf.{'3' * 32}"]],
        [["a", "a_hflip", "a - Copy"], ["img7_aug1", "img7_aug2"], ["img8_aug1"]],
        [["12", "12_noisy", "12 (2)"], ["123"]],
        [["4711_1", "4711_2"], ["4712_1"], ["4713_1", "4713_2"]],
    ],
)
def test_related_names_are_grouped(expected_groups):
    assert group_names([name for group in expected_groups for name in group]) == expected_groups


@pytest.mark.parametrize(
    "names",
    [
        ["img_001", "img_002", "p1", "p2"],
        ["polyp_1", "polyp_2", "normal_1", "normal_2", "ulcer_1", "ulcer_2"],
        ["image", "image (2)", "image (3)"],
        ["polyp_crop_1", "polyp_crop_2"],
        [f"C{center}_{number}" for center in range(3) for number in range(30)],
    ],
)
def test_unrelated_names_are_not_grouped(names):
    assert group_names(names) == [[name] for name in names]


def test_name_joins_stated_patient_but_not_same_name_in_other_directory():
    frames = [
        FrameRecord("/a/x.jpg", "none", patient="Patient 2"),
        FrameRecord("/a/patient2_1.jpg", "none"),
        FrameRecord("/b/1.jpg", "none"),
        FrameRecord("/c/1.jpg", "none"),
    ]
    assert find_groups(frames, [None] * 4) == [frames[:2], [frames[2]], [frames[3]]]


def test_flipped_rotated_and_darkened_copies_are_grouped():
    image = generate_texture(0)
    images = dict(a=image, b=generate_texture(1), c=image[:, ::-1], d=np.rot90(image) // 4 * 3)
    assert group_images(images) == [["a", "c", "d"], ["b"]]


def test_consecutively_numbered_frames_are_grouped_by_video():
    scenes = [generate_texture(seed, width=160) for seed in range(3)]
    frames = [scene[:, shift : shift + 96] for scene in scenes for shift in range(0, 60, 10)]
    groups = group_images({str(number): frame for number, frame in enumerate(frames)})
    assert groups == [[str(number) for number in range(start, start + 6)] for start in (0, 6, 12)]


def test_shared_inset_and_blank_frames_do_not_group_images():
    images = {str(seed): generate_texture(seed) for seed in range(8)}
    for image in images.values():
        image[60:, :36] = 0
    images |= {name: np.zeros((96, 96, 3), np.uint8) for name in ("8", "9")}
    assert len(group_images(images)) == 10


@pytest.mark.parametrize(("second_split", "expected_error_count"), [("train", 0), ("test", 1)])
def test_audit_reports_related_images(second_split, expected_error_count):
    for number in (1, 2):
        save_image(f"patient2_{number}.png", generate_texture(number))
    Path("m.csv").write_text(
        f"image,mask,split\npatient2_1.png,none,train\npatient2_2.png,none,{second_split}"
    )
    issues = audit_dataset(index_dataset(Path("m.csv")))
    assert {issue.category[:14] for issue in issues} == {"related images"}
    assert sum(issue.is_error for issue in issues) == expected_error_count
