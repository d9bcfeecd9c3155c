"""Apply a model's test pipeline to a frame in memory. No torch for a single resize of ours."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Literal, NamedTuple

import cv2
import numpy as np

from mmseg_polyp.errors import ConfigError
from mmseg_polyp.fileio.images import check_image_size
from mmseg_polyp.utils.resizing import resize_image, resize_image_fast
from mmseg_polyp.utils.setup_env import register_all_modules

MIN_INPUT_SIDE = 32
# These treat all channels alike, so on their own they need neither BGR order nor mmseg.
ANTIALIASED_RESIZES: dict[str, Callable] = dict(
    SmoothResize=resize_image, QuickResize=resize_image_fast
)
RESIZE_TRANSFORMS = (*ANTIALIASED_RESIZES, "Resize", "ResizeShortestEdge", "ResizeToMultiple")
# The (height, width) of the frames that test whether the output size is constant.
PROBE_SHAPES = ((61, 97), (131, 67), (700, 900))

Size = tuple[int, int]


class GeometricOperation(NamedTuple):
    """A transform in the form that tensor code can apply, on a GPU or in an ONNX graph.

    Attributes:
        mode: ``SmoothResize``, ``QuickResize``, OpenCV's bilinear resize, or padding at the bottom
            and right.
        size: The output (width, height).
        pad_value: The value of padded pixels.
    """

    mode: Literal["smooth", "quick", "bilinear", "pad"]
    size: Size
    pad_value: float = 0


class Preprocessor:
    """Map an (H, W, 3) RGB frame to the network's (h, w, 3) RGB input, before normalization.

    The caller crops to the field of view first, since detecting it needs the earlier frames.

    Args:
        pipeline: The transform configs of :class:`ModelMetadata`. None requires ``size``.
        size: An input (width, height) that replaces the pipeline's resizing and padding.

    Attributes:
        pipeline: The configs of the transforms that are applied.
    """

    def __init__(self, pipeline: Sequence[dict] | None, size: Sequence[int] | None = None):
        configs = list(pipeline or ())
        if size:
            configs = _replace_resizing(configs, size)
        elif pipeline is None:
            raise ConfigError("this model has no test pipeline: set the input size (width, height)")
        for config in configs:
            if config["type"] in ANTIALIASED_RESIZES:
                _check_input_size(config["size"])
        self.pipeline = [config for config in configs if config["type"] != "CropToView"]
        self._resize = None
        if len(self.pipeline) == 1:
            self._resize = ANTIALIASED_RESIZES.get(self.pipeline[0]["type"])
        self._transforms = [] if self._resize else _build_transforms(self.pipeline)

    def __call__(self, image: np.ndarray) -> np.ndarray:
        if self._resize:
            return self._resize(image, self.pipeline[0]["size"])
        results = _create_results(cv2.cvtColor(image, cv2.COLOR_RGB2BGR))
        for transform in self._transforms:
            results = transform(results)
        if results.get("flip"):
            raise ConfigError("the test pipeline flips frames, which only the test loop can undo")
        return np.ascontiguousarray(results["img"][..., ::-1])

    @cached_property
    def fixed_size(self) -> Size | None:
        """The (width, height) of the network input, or None if it depends on the frame."""
        if self._resize:
            width, height = self.pipeline[0]["size"]
            return width, height
        sizes = set()
        for shape in PROBE_SHAPES:
            try:
                height, width = self(np.zeros((*shape, 3), np.uint8)).shape[:2]
            except AssertionError:
                # mmcv's Pad rejects a frame that is larger than its size.
                return None
            sizes.add((width, height))
        return sizes.pop() if len(sizes) == 1 else None

    @cached_property
    def single_resize(self) -> GeometricOperation | None:
        """The pipeline's only transform if that is an antialiased resize, and otherwise None."""
        if not (self._resize and self.fixed_size):
            return None
        return _convert_to_operation(self.pipeline[0], self.fixed_size)

    def get_geometry(self, frame_size: Sequence[int]) -> list[GeometricOperation]:
        """Return the pipeline as ONNX operations, for frames of one (width, height).

        Raises:
            ConfigError: A transform has no such form.
        """
        results = _create_results(np.zeros((frame_size[1], frame_size[0], 3), np.uint8))
        operations = []
        for config, transform in zip(self.pipeline, _build_transforms(self.pipeline), strict=True):
            results = transform(results)
            if config["type"] not in ("LoadPolypImage", "RandomFlip"):
                height, width = results["img"].shape[:2]
                operations.append(_convert_to_operation(config, (width, height)))
        return operations


def _replace_resizing(configs: list[dict], size: Sequence[int]) -> list[dict]:
    """Replace all resizing and padding with one resize, at the index of the first."""
    types = [config["type"] for config in configs]
    index = next((i for i, name in enumerate(types) if name in RESIZE_TRANSFORMS), 0)
    resize_type = next((name for name in types if name in ANTIALIASED_RESIZES), "SmoothResize")
    replaced = [config for config in configs if config["type"] not in (*RESIZE_TRANSFORMS, "Pad")]
    replaced.insert(index, dict(type=resize_type, size=tuple(size)))
    return replaced


def _check_input_size(size: Sequence[int]) -> None:
    if len(size) != 2 or min(size) < MIN_INPUT_SIDE:
        raise ConfigError(
            f"the input size must be a width and a height of {MIN_INPUT_SIDE} or more, got {size}"
        )
    check_image_size(size[0], size[1], "the input size")


def _convert_to_operation(config: dict, size: Size) -> GeometricOperation:
    transform_type = config["type"]
    if transform_type in RESIZE_TRANSFORMS:
        is_bilinear = config.get("interpolation", "bilinear") in ("bilinear", None)
        if is_bilinear and config.get("backend", "cv2") == "cv2":
            if transform_type == "SmoothResize":
                return GeometricOperation("smooth", size)
            if transform_type == "QuickResize":
                return GeometricOperation("quick", size)
            return GeometricOperation("bilinear", size)
    elif transform_type == "Pad" and config.get("padding_mode", "constant") == "constant":
        pad_value = config.get("pad_val", 0)
        if isinstance(pad_value, dict):
            pad_value = pad_value.get("img", 0)
        if isinstance(pad_value, int | float):
            return GeometricOperation("pad", size, float(pad_value))
    raise ConfigError(f"an ONNX graph cannot contain the test pipeline's {transform_type}")


def _build_transforms(configs: list[dict]) -> list[Callable]:
    register_all_modules(init_default_scope=False)
    from mmengine.registry import DefaultScope
    from mmseg.registry import TRANSFORMS

    from .allowlist import guard_imports

    try:
        with guard_imports(configs, TRANSFORMS), DefaultScope.overwrite_default_scope("mmseg"):
            return [TRANSFORMS.build(config) for config in configs]
    except (ValueError, TypeError, AssertionError) as error:
        raise ConfigError(f"the test pipeline cannot be replayed: {error}") from error


def _create_results(image: np.ndarray) -> dict:
    """Return the dict that an image loader passes to the next transform."""
    return dict(img=image, img_shape=image.shape[:2], ori_shape=image.shape[:2], seg_fields=[])
