"""Generate a clip from a labeled image by simulating camera motion."""

from collections.abc import Iterable

import cv2
import numpy as np

from .artifacts import ARTIFACT_FUNCTIONS


def simulate_clip(
    image: np.ndarray,
    mask: np.ndarray,
    seed: int,
    frame_indices: Iterable[int],
    artifact_prob: float,
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Render frames with smooth translation, rotation and zoom.

    Args:
        image: (H, W, 3) BGR uint8.
        mask: (H, W) labels of 0 and 1.
        seed: Determines the entire clip.
        frame_indices: The frames to render.
        artifact_prob: The probability that a pair of consecutive frames gets two artifacts.

    Returns:
        The (image, mask) of each frame, at the input size. A mask includes the parts of the polyp
        that an artifact occludes.
    """
    height, width = mask.shape
    motion_rng = np.random.default_rng(seed)
    phases = motion_rng.uniform(0, 2 * np.pi, 4)
    frequencies = motion_rng.uniform(0.1, 0.25, 4)
    frames = []
    for frame_index in frame_indices:
        x, y, roll, zoom = np.sin(phases + frequencies * frame_index)
        matrix = cv2.getRotationMatrix2D((width / 2, height / 2), 10 * roll, 1.1 + 0.1 * zoom)
        matrix[:, 2] += 0.06 * x * width, 0.06 * y * height
        frame = cv2.warpAffine(image, matrix, (width, height))
        frame_mask = cv2.warpAffine(mask * np.uint8(255), matrix, (width, height)) > 127
        pair_rng = np.random.default_rng([seed, 1, frame_index // 2])
        if pair_rng.random() < artifact_prob:
            frame_rng = np.random.default_rng([seed, 2, frame_index])
            for name in pair_rng.choice(list(ARTIFACT_FUNCTIONS), 2, replace=False):
                frame = ARTIFACT_FUNCTIONS[name](frame, frame_rng, frame_rng.uniform(0.5, 1))
        frames.append((frame, frame_mask.view(np.uint8)))
    return frames
