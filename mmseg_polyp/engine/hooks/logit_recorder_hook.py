"""The hook that saves logits for calibration."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from mmengine.hooks import Hook
from mmengine.runner import Runner
from mmseg.structures import SegDataSample

from mmseg_polyp.errors import PolypError
from mmseg_polyp.evaluation.calibration import RecordedFrame
from mmseg_polyp.evaluation.metrics.polyp_metric import create_sample
from mmseg_polyp.streaming.motion import downsample_gray

from .mask_hook import defer_upsampling, get_field_of_view, get_foreground_logits


class LogitRecorderHook(Hook):
    """Save what :class:`MaskHook` would pass to the postprocessor. Use it instead of that hook.

    It is not registered, because its output is an attribute.

    Args:
        directory: An existing directory for one file per frame.

    Attributes:
        frames: The recorded frames, in the order of the test loop.
    """

    def __init__(self, directory: Path):
        self.directory = directory
        self.frames: list[RecordedFrame] = []

    def before_test_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None) -> None:
        """Make the segmentor return logits of the size of its input."""
        for image, sample in zip(data_batch["inputs"], data_batch["data_samples"], strict=True):
            defer_upsampling(image, sample, is_tracked="video" in sample)

    def after_test_iter(
        self,
        runner: Runner,
        batch_idx: int,
        data_batch: Any = None,
        outputs: Sequence[SegDataSample] | None = None,
    ) -> None:
        """Save the logits of each output."""
        for data_sample in outputs or ():
            logits = get_foreground_logits(data_sample)
            if np.isnan(logits).any():
                raise PolypError(
                    f"the model's output for {data_sample.img_path} is not a number (NaN)"
                )
            frame = RecordedFrame(
                sample=create_sample(data_sample.metainfo),
                is_labeled=data_sample.labelled,
                view=get_field_of_view(data_sample),
                path=self.directory / f"{len(self.frames)}.npy",
            )
            gray = data_sample.get("gray_input")
            frame.write_arrays(logits, None if gray is None else downsample_gray(gray))
            self.frames.append(frame)
