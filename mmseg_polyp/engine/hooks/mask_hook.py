"""The hook that applies the postprocessor in validation and testing."""

from typing import Any

import cv2
import numpy as np
import torch
from mmengine.hooks import Hook
from mmengine.model import BaseTTAModel, is_model_wrapper
from mmengine.runner import Runner
from mmengine.structures import PixelData
from mmseg.registry import HOOKS
from mmseg.structures import SegDataSample
from torch import Tensor, nn
from torch.utils.hooks import RemovableHandle

from mmseg_polyp.engine.runner_utils import unwrap_segmentor
from mmseg_polyp.errors import ConfigError
from mmseg_polyp.field_of_view.field_of_view import Box, FieldOfView
from mmseg_polyp.models import PolypTTAModel
from mmseg_polyp.models.utils import compute_foreground_logit, get_threshold
from mmseg_polyp.streaming.postprocessor import Postprocessor
from mmseg_polyp.streaming.still_rule import StillRule
from mmseg_polyp.streaming.tracker import TrackRule

PROBABILITY_EPSILON = 1e-7  # Keeps the logit of a saturated probability finite.


@HOOKS.register_module()
class MaskHook(Hook):
    """Postprocess predictions in validation and testing with the ``Postprocessor`` of ``predict``.

    It applies what mmseg does not: the field of view (``CropToView``), ``test_cfg.tracks``,
    ``test_cfg.stills``, and the head's ``threshold`` on two logits. Models with more than two
    classes are left unchanged.

    Postprocessing must precede the metrics, where mmengine has no hook point, so it runs in a
    forward hook of the segmentor. Masking and tracking work at the network's input size. For the
    samples that need them, ``ori_shape`` is therefore set to that size before the forward pass,
    which stops mmseg from upsampling, and is restored afterwards.
    """

    def __init__(self) -> None:
        self._track_rule: TrackRule | None = None
        self._still_rule: StillRule | None = None
        self._threshold = 0.5
        self._align_corners = False
        # Keyed by the video and the position of its next frame.
        self._video_postprocessors: dict[tuple[str, int], Postprocessor] = {}
        self._forward_hook_handle: RemovableHandle | None = None

    def _before_epoch(self, runner: Runner, mode: str = "train") -> None:
        segmentor = unwrap_segmentor(runner)
        if mode == "train" or segmentor.out_channels > 2:
            return
        self._track_rule = TrackRule.from_test_cfg(segmentor.test_cfg)
        self._still_rule = StillRule.from_test_cfg(segmentor.test_cfg)
        model = runner.model.module if is_model_wrapper(runner.model) else runner.model
        if isinstance(model, BaseTTAModel) and self._still_rule:
            if not isinstance(model, PolypTTAModel):
                raise ConfigError("test_cfg.stills requires tta_model.type='PolypTTAModel'")
            # That model applies the rule to the mean of the views.
            self._still_rule = None
        self._threshold = get_threshold(segmentor)
        self._align_corners = segmentor.align_corners
        self._video_postprocessors.clear()
        if isinstance(segmentor.decode_head, nn.ModuleList):
            # With one logit, mmseg reads the threshold from a cascade's list of heads.
            segmentor.decode_head.threshold = self._threshold  # type: ignore[assignment]
        self._forward_hook_handle = segmentor.register_forward_hook(self._postprocess_outputs)

    def _after_epoch(self, runner: Runner, mode: str = "train") -> None:
        if self._forward_hook_handle:
            self._forward_hook_handle.remove()
            self._forward_hook_handle = None

    def _before_iter(
        self, runner: Runner, batch_idx: int, data_batch: Any = None, mode: str = "train"
    ) -> None:
        if not self._forward_hook_handle:
            return
        images, data_samples = data_batch["inputs"], data_batch["data_samples"]
        if not isinstance(data_samples[0], list | tuple):
            self._prepare_batch(images, data_samples)
            return
        # Test-time augmentation gives one batch for each augmentation.
        has_video = any("video" in data_sample for data_sample in data_samples[0])
        if self._track_rule and has_video and len(data_samples) > 1:
            raise ConfigError(
                "test_cfg.tracks does not support test-time augmentation on videos: "
                "test without TTA, or set model.test_cfg.tracks=None"
            )
        for augmented_images, augmented_samples in zip(images, data_samples, strict=True):
            self._prepare_batch(augmented_images, augmented_samples)

    def _prepare_batch(self, images: list[Tensor], data_samples: list[SegDataSample]) -> None:
        """Attach the tracker's input to each sample, and defer upsampling where necessary."""
        for image, data_sample in zip(images, data_samples, strict=True):
            is_tracked = bool(self._track_rule) and "video" in data_sample
            if is_tracked or self._still_rule or "view" in data_sample:
                defer_upsampling(image, data_sample, is_tracked)

    def _postprocess_outputs(self, segmentor: nn.Module, inputs: tuple, outputs: Any) -> None:
        # Only mode="predict" returns data samples.
        if not (isinstance(outputs, list | tuple) and isinstance(outputs[0], SegDataSample)):
            return
        for data_sample in outputs:
            has_two_logits = len(data_sample.seg_logits.data) == 2
            needs_threshold = has_two_logits and self._threshold != 0.5
            if needs_threshold or "full_shape" in data_sample:
                self._postprocess_sample(data_sample)

    def _postprocess_sample(self, data_sample: SegDataSample) -> None:
        segmentation = self._get_postprocessor(data_sample).process_frame(
            get_foreground_logits(data_sample),
            get_field_of_view(data_sample),
            gray=data_sample.get("gray_input"),
        )
        if "full_shape" in data_sample:
            # mmseg's convention for one channel is that seg_logits holds probabilities.
            probability = torch.from_numpy(segmentation.frame_logits).sigmoid()
            data_sample.seg_logits = PixelData(data=probability[None])
            data_sample.set_metainfo(dict(ori_shape=data_sample.full_shape))
        pred_mask = torch.from_numpy(segmentation.mask).to(data_sample.seg_logits.data.device)
        data_sample.pred_sem_seg = PixelData(data=pred_mask[None].long())

    def _get_postprocessor(self, data_sample: SegDataSample) -> Postprocessor:
        """Return the postprocessor of the sample's video, or a stateless one without tracking."""
        if "gray_input" not in data_sample:
            return self._create_postprocessor(track_rule=None)
        video, position = data_sample.video, data_sample.position
        postprocessor = self._video_postprocessors.pop((video, position), None)
        if postprocessor is None:
            if position > 0:
                raise ConfigError(
                    f"the frames of video {video} are out of order at position {position}: "
                    "use WholeVideoSampler"
                )
            postprocessor = self._create_postprocessor(self._track_rule)
        if not data_sample.is_last:
            self._video_postprocessors[video, position + 1] = postprocessor
        return postprocessor

    def _create_postprocessor(self, track_rule: TrackRule | None) -> Postprocessor:
        return Postprocessor(
            self._threshold,
            track_rule,
            self._align_corners,
            upsample_with_torch=True,
            still_rule=self._still_rule,
        )


def defer_upsampling(image: Tensor, data_sample: SegDataSample, is_tracked: bool) -> None:
    """Make mmseg return logits of the size of the (3, h, w) BGR ``image``, and not of the frame.

    The frame's size moves to ``full_shape``. With ``is_tracked``, ``gray_input`` is set too.
    """
    data_sample.set_metainfo(dict(full_shape=data_sample.ori_shape, ori_shape=image.shape[1:]))
    if is_tracked:
        bgr_image = image.permute(1, 2, 0).contiguous().numpy()
        data_sample.set_metainfo(dict(gray_input=cv2.cvtColor(bgr_image, cv2.COLOR_BGR2GRAY)))


def get_foreground_logits(data_sample: SegDataSample) -> np.ndarray:
    """Convert the (1, h, w) or (2, h, w) ``seg_logits`` of a sample to (h, w) foreground logits."""
    seg_logits = data_sample.seg_logits.data[None].float()
    if seg_logits.shape[1] == 1:
        # With one channel, mmseg has already applied the sigmoid.
        logits = seg_logits.logit(PROBABILITY_EPSILON)
    else:
        logits = compute_foreground_logit(seg_logits)
    return logits[0, 0].cpu().numpy()


def get_field_of_view(data_sample: SegDataSample) -> FieldOfView:
    """Return the field of view that ``CropToView`` stored, or else the full frame."""
    if "view" in data_sample:
        return data_sample.view
    height, width = data_sample.get("full_shape", data_sample.seg_logits.shape)
    frame = Box(0, 0, width, height)
    return FieldOfView(frame, frame)
