"""Decide whether a scene cut separates two frames with detections. Torch-free."""

import cv2
import numpy as np

from .motion import downsample_gray, warp_image

# A mean absolute difference between consecutive frames above both limits may be a cut, also if
# the scenes are too dark or too similar for the postprocessor's threshold.
MIN_JUMP_GRAY_LEVELS = 10
MIN_JUMP_RATIO = 4  # Relative to the previous difference.
MIN_SCENE_CORRELATION = 0.5
MIN_TISSUE_LEVEL = 20  # Darker pixels are border, whose edge is the same in every scene.


class SceneCutVerifier:
    """Find the cuts that end the tracks of one video. It uses no future frame.

    A flash, a black frame or a change of exposure also changes every pixel. After an abrupt change,
    the next frame with a detection is therefore compared with the last such frame, by texture.
    """

    def __init__(self) -> None:
        self._previous_gray: np.ndarray | None = None
        self._previous_difference = np.inf
        self._last_detection_gray: np.ndarray | None = None
        self._has_abrupt_change = False

    def update(self, gray: np.ndarray, is_scene_cut: bool, has_detection: bool) -> bool:
        """Return whether the next frame has a detection in another scene than the last detection.

        Args:
            gray: The (h, w) grayscale network input.
            is_scene_cut: The postprocessor's flag for this frame.
            has_detection: Whether the frame has any foreground.
        """
        gray = downsample_gray(gray)
        if self._previous_gray is not None:
            difference = cv2.mean(cv2.absdiff(gray, self._previous_gray))[0]
            jump_threshold = max(MIN_JUMP_GRAY_LEVELS, MIN_JUMP_RATIO * self._previous_difference)
            self._has_abrupt_change |= is_scene_cut or difference > jump_threshold
            self._previous_difference = difference
        self._previous_gray = gray
        if not has_detection:
            return False
        reference_gray, self._last_detection_gray = self._last_detection_gray, gray
        has_abrupt_change, self._has_abrupt_change = self._has_abrupt_change, False
        if reference_gray is None or not has_abrupt_change:
            return False
        return compute_texture_correlation(reference_gray, gray) < MIN_SCENE_CORRELATION


def compute_texture_correlation(reference_gray: np.ndarray, gray: np.ndarray) -> float:
    """Correlate the band-passed log intensities of two uint8 images, aligned by optical flow.

    The result is in [-1, 1], and is 0 if they share no textured tissue.
    """
    flow_estimator = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    gain = cv2.mean(gray)[0] / max(cv2.mean(reference_gray)[0], 1)
    flow = flow_estimator.calc(gray, cv2.convertScaleAbs(reference_gray, alpha=gain), None)
    warped_gray = warp_image(reference_gray, flow)
    tissue_mask = (np.minimum(warped_gray, gray) > MIN_TISSUE_LEVEL).view(np.uint8)
    is_tissue = cv2.erode(tissue_mask, np.ones((9, 9), np.uint8)).view(bool)
    first, second = (_extract_texture(image)[is_tissue] for image in (warped_gray, gray))
    norm = float(np.linalg.norm(first) * np.linalg.norm(second))
    return float(first @ second) / norm if norm else 0.0


def _extract_texture(gray: np.ndarray) -> np.ndarray:
    log_intensity = np.log(gray.astype(np.float32) + 10)
    return cv2.GaussianBlur(log_intensity, (0, 0), 1) - cv2.GaussianBlur(log_intensity, (0, 0), 4)
