import cv2
import numpy as np
import pytest

from mmseg_polyp.streaming.motion import MotionEstimator
from mmseg_polyp.streaming.scene_cuts import SceneCutVerifier


def generate_scene(seed, gain=1.0, shift=0):
    noise = cv2.resize(np.random.default_rng(seed).uniform(50, 250, (32, 32)), (128, 128))
    return (gain * np.roll(noise, shift, axis=1)).astype(np.uint8)


def find_cut_indices(frames):
    """Run the verifier on ``frames``, of which all but the uniform ones have a detection."""
    motion, verifier = MotionEstimator(), SceneCutVerifier()
    cut_indices = []
    for index, gray in enumerate(frames):
        motion.update(gray)
        if verifier.update(gray, motion.is_scene_cut, has_detection=np.ptp(gray) > 0):
            cut_indices.append(index)
    return cut_indices


@pytest.mark.parametrize("gain", [1, 0.35], ids=["bright", "dim"])
def test_other_scene_is_cut(gain):
    assert find_cut_indices([generate_scene(seed, gain) for seed in (0, 0, 1, 1)]) == [2]


@pytest.mark.parametrize("level", [0, 255], ids=["black", "flash"])
@pytest.mark.parametrize(("seed", "expected_indices"), [(0, []), (1, [3])])
def test_uniform_frame_is_cut_only_before_other_scene(level, seed, expected_indices):
    frames = [generate_scene(0)] * 2 + [np.full((128, 128), level, np.uint8)]
    assert find_cut_indices([*frames, generate_scene(seed, shift=2)]) == expected_indices


def test_exposure_change_is_no_cut():
    assert find_cut_indices([generate_scene(0, gain) for gain in (1, 1, 0.5, 1)]) == []
