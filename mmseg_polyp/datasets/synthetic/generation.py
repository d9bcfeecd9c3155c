"""Generate colonoscopy-like images from noise, in the layouts of the public datasets."""

from pathlib import Path

import cv2
import numpy as np

from mmseg_polyp.data_index.layouts import sun_seg
from mmseg_polyp.fileio.images import write_image
from mmseg_polyp.utils.concurrency import map_in_threads

from .camera import simulate_clip

IMAGE_TRAIN_SUBSET = "TrainDataset"
IMAGE_TEST_SUBSETS = ("TestDataset/Generated-A", "TestDataset/Generated-B")

type Size = tuple[int, int]


def generate_images(root: Path, count: int, size: Size, seed: int = 0) -> None:
    """Write an image dataset in PraNet's layout.

    Args:
        root: The output directory.
        count: The number of training images. Each test subset gets an eighth as many.
        size: The (width, height) of each image.
        seed: Determines every image.
    """
    subsets = [IMAGE_TRAIN_SUBSET] * count + list(IMAGE_TEST_SUBSETS) * max(1, count // 8)

    def write_sample(index: int) -> None:
        image, mask = generate_scene(np.random.default_rng([seed, 0, index]), size)
        write_image(root / subsets[index] / "images" / f"{index}.jpg", image[..., ::-1])
        write_image(root / subsets[index] / "masks" / f"{index}.png", mask * np.uint8(255))

    list(map_in_threads(write_sample, range(len(subsets))))


def generate_clips(root: Path, count: int, length: int, size: Size, seed: int = 0) -> None:
    """Write a video dataset in SUN-SEG's layout.

    Args:
        root: The output directory.
        count: The number of training clips. Each test subset gets a sixteenth as many.
        length: The number of frames of each clip.
        size: The (width, height) of each frame.
        seed: Determines every clip.
    """
    subsets = [sun_seg.TRAIN_SUBSET] * count + list(sun_seg.TEST_SUBSETS) * max(1, count // 16)

    def write_clip(clip_index: int) -> None:
        rng = np.random.default_rng([seed, 1, clip_index])
        scene_image, scene_mask = generate_scene(rng, size)
        clip_seed = int(rng.integers(2**31))
        subset = subsets[clip_index]
        clip_name = f"case{clip_index + 1}_1"
        image_directory = root / subset / sun_seg.IMAGE_DIRECTORY / clip_name
        mask_directory = root / subset / sun_seg.MASK_DIRECTORY / clip_name
        artifact_prob = 0.3 if "Hard" in subset else 0.15
        for frame_index in range(length):
            [(image, mask)] = simulate_clip(
                scene_image, scene_mask, clip_seed, [frame_index], artifact_prob
            )
            # As in SUN-SEG, a9 precedes a10, and the last counter restarts.
            counters = f"a{9 + frame_index // 5}_ayy_image{frame_index % 5 + 1:04}"
            stem = f"case_M_20200101000000_0U00000000000000_1_001_001-1_{counters}"
            write_image(image_directory / f"{stem}.jpg", image[..., ::-1])
            write_image(mask_directory / f"{stem}.png", mask * np.uint8(255))

    list(map_in_threads(write_clip, range(len(subsets))))


def generate_scene(rng: np.random.Generator, size: Size) -> tuple[np.ndarray, np.ndarray]:
    """Render a colon wall with folds, vessels, a dark lumen and one polyp.

    Args:
        rng: The source of randomness.
        size: The (width, height) of the image.

    Returns:
        The (H, W, 3) BGR uint8 image, and its (H, W) labels of 0 and 1.
    """
    width, height = size
    y, x = np.mgrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j].astype(np.float32)

    def sample_noise(grid_size: int) -> np.ndarray:
        grid = rng.standard_normal((grid_size, grid_size), np.float32)
        return cv2.resize(grid, size, interpolation=cv2.INTER_CUBIC)

    lumen_angle = rng.uniform(0, 2 * np.pi)
    lumen_direction = np.array([np.cos(lumen_angle), np.sin(lumen_angle)])
    lumen_x, lumen_y = lumen_direction * rng.uniform(0.4, 0.7)
    lumen_distance = np.hypot(x - lumen_x, y - lumen_y) + 0.04 * sample_noise(5)
    fold_phase = rng.uniform(11, 17) * np.sqrt(lumen_distance.clip(0)) + 0.4 * sample_noise(4)
    folds = 0.1 * np.sin(fold_phase)
    illumination = (0.12 + 0.85 * np.tanh(1.7 * lumen_distance**2)) * (0.92 + folds)
    illumination = illumination + 0.012 * sample_noise(40)
    tissue_color = np.array([95, 120, 205]) + rng.uniform(-15, 15, 3)
    vessels = np.exp(-((sample_noise(9) * 9) ** 2))[..., None] * (0.2, 0.25, 0.08)
    wall = illumination[..., None] * tissue_color * (1 - vessels)

    polyp_x, polyp_y = -lumen_direction * rng.uniform(0.05, 0.4) + rng.uniform(-0.15, 0.15, 2)
    radius_x, radius_y = rng.uniform(0.22, 0.4) * rng.uniform(0.8, 1.2, 2)
    u, v = (x - polyp_x) / radius_x, (y - polyp_y) / radius_y
    polyp_distance = np.hypot(u, v) * (1 + 0.06 * sample_noise(7))
    elevation = np.sqrt((1 - polyp_distance**2).clip(0))
    shading = 0.68 + 0.4 * elevation - 0.1 * (u + v).clip(-2, 2) + 0.035 * sample_noise(48)
    polyp = shading[..., None] * tissue_color * (0.95, 0.88, 1.04)
    shadow = 1 - 0.4 * np.exp(-(((polyp_distance - 1) * 5) ** 2))
    polyp_alpha = ((1 - polyp_distance) * 25 + 0.5).clip(0, 1)[..., None]
    image = polyp_alpha * polyp + (1 - polyp_alpha) * wall * shadow[..., None]

    highlights = ((sample_noise(36) + 0.5 * sample_noise(6) - 2.5) * 3).clip(0, 1)
    image += 220 * highlights[..., None] * illumination[..., None]
    field_of_view_alpha = ((1.6 - np.abs(x) - np.abs(y)) * 40).clip(0, 1)
    image *= field_of_view_alpha[..., None]
    return image.clip(0, 255).astype(np.uint8), (polyp_distance < 1).view(np.uint8)
