"""Optical flow and scene cuts between consecutive frames. Torch-free."""

import cv2
import numpy as np

FLOW_IMAGE_SIZE = 128  # Optical flow is computed on square images of this size.
DEFAULT_SCENE_CUT_THRESHOLD = 30.0


class MotionEstimator:
    """Compare each frame of one video with the previous one. It stores only that frame.

    Args:
        scene_cut_threshold: The mean absolute difference in gray levels, after warping, above
            which a frame starts a new scene.

    Attributes:
        is_scene_cut: Whether the latest frame starts a new scene. False for the first frame.
    """

    def __init__(self, scene_cut_threshold: float = DEFAULT_SCENE_CUT_THRESHOLD):
        self.scene_cut_threshold = scene_cut_threshold
        self.is_scene_cut = False
        self._flow_estimator = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
        self._previous_gray: np.ndarray | None = None

    def update(self, gray: np.ndarray, needs_flow: bool = False) -> np.ndarray | None:
        """Process the next frame, and set ``is_scene_cut``.

        Args:
            gray: The (H, W) grayscale frame, in [0, 255].
            needs_flow: Whether the caller needs the flow. If not, it is estimated only to confirm
                a scene cut.

        Returns:
            The (128, 128, 2) backward flow. None without ``needs_flow``, for the first frame, and
            at a scene cut.
        """
        gray = downsample_gray(gray)
        previous_gray, self._previous_gray = self._previous_gray, gray
        self.is_scene_cut = False
        if previous_gray is None or not (needs_flow or self._differs(gray, previous_gray)):
            return None
        flow = self._flow_estimator.calc(gray, previous_gray, None)
        self.is_scene_cut = self._differs(gray, warp_image(previous_gray, flow))
        return flow if needs_flow and not self.is_scene_cut else None

    def _differs(self, gray: np.ndarray, other_gray: np.ndarray) -> bool:
        return cv2.mean(cv2.absdiff(gray, other_gray))[0] > self.scene_cut_threshold


def downsample_gray(gray: np.ndarray) -> np.ndarray:
    """Convert an (H, W) grayscale frame to the (128, 128) uint8 image that flow is computed on."""
    flow_size = (FLOW_IMAGE_SIZE, FLOW_IMAGE_SIZE)
    return cv2.resize(gray, flow_size, interpolation=cv2.INTER_AREA).astype(np.uint8)


def resize_flow(flow: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Convert the flow of :class:`MotionEstimator` to (h, w, 2) for images of ``shape`` (h, w)."""
    height, width = shape
    scale = (width / FLOW_IMAGE_SIZE, height / FLOW_IMAGE_SIZE, 0, 0)
    return cv2.resize(cv2.multiply(flow, scale), (width, height))


def warp_image(
    image: np.ndarray, flow: np.ndarray, interpolation: int = cv2.INTER_LINEAR
) -> np.ndarray:
    """Warp an (h, w) ``image`` of the previous frame to the current one by an (h, w, 2) flow."""
    flags = interpolation | cv2.WARP_RELATIVE_MAP
    return cv2.remap(image, flow, None, flags, borderMode=cv2.BORDER_REPLICATE)
